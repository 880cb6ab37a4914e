import { scheduledBackupsOf } from '../../cluster/backups/settings.ts';
import { BACKUP_UNIT } from '../../components/index.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { isOurs, type LiveHost, type PlanContext } from '../core/context.ts';
import { lacksRoomForDefault } from '../hosts/backup-trial.ts';

/** The default reaches a cluster of an earlier release only with its next `apply`. */
function schedulingHostsOf(context: PlanContext): LiveHost[] {
  const { site, live } = context;
  if (!scheduledBackupsOf(site)) return [];
  return live.filter(
    (host) => isControlPlane(host) && isOurs(context, host.state) && (site.backup || host.state.units[BACKUP_UNIT]),
  );
}

export const areBackupsScheduled = (context: PlanContext): boolean =>
  context.site.backup ? scheduledBackupsOf(context.site) !== undefined : schedulingHostsOf(context).length > 0;

export function backupProblem(context: PlanContext, host: LiveHost): string | undefined {
  const { error } = host.state.backup ?? {};
  if (!error || !scheduledBackupsOf(context.site) || lacksRoomForDefault(context, host)) return undefined;
  return `the last scheduled backup on ${host.name} failed: ${error}`;
}

export const noRoomNotes = (context: PlanContext): string[] =>
  context.live
    .filter((host) => isControlPlane(host) && lacksRoomForDefault(context, host))
    .map(
      ({ name, state }) =>
        `The last daily backup on ${name} was not made: ${state.backup?.error}. Free some space, or set backup.folder or a lower etcd.quota.`,
    );

export function backupNotes(context: PlanContext): string[] {
  const hosts = schedulingHostsOf(context);
  const untried = hosts.filter(({ state }) => !state.backup);
  const staysOnHosts = hosts.length > 0 && !context.site.backup?.s3 && !hosts.some(({ state }) => state.backup?.remote);
  return [
    untried.length > 0 &&
      `It is unknown whether backups work on ${namesOf(untried)}, since none has run yet: garboard apply makes a test backup.`,
    ...noRoomNotes(context),
    staysOnHosts &&
      'No copy of the backups leaves the hosts, so they are lost with their disks. Set backup.s3, or keep a file from garboard backup elsewhere.',
  ].filter((note) => typeof note === 'string');
}
