import { CNI_CONFIG, KUBERNETES, RECORD } from '../../cluster/paths.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import { namesOf } from '../../util/compare.ts';
import { hasForeignData, isOurs, type LiveHost, type PlanContext } from '../core/context.ts';
import type { Refusal, Round } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { desiredStateOf } from '../hosts/desired-state.ts';
import { checkDisks, pendingDisksOf } from '../hosts/disks.ts';
import { textsOn } from '../record/rebuilt-record.ts';
import { checkClocks, preflight } from './preflight.ts';

/** Files that an operator may have put on a host of the cluster before the site file had keys for them. */
const ONCE_BY_HAND = /^\/etc\/(containerd\/certs\.d\/|kubernetes\/(extra\/|cloud\.conf|audit-policy|admission))/;

/** Adds why garboard must not touch the machines that the site file names, and what else is wrong with them. */
export function checkHosts(context: PlanContext, { refusals, warnings }: Round): void {
  const twins = checkDuplicateMachines(context.live);
  if (twins.length > 0) return void refusals.push(...twins);
  for (const host of context.live) {
    const identity = checkIdentity(context, host);
    if (identity) {
      refusals.push(identity);
      continue;
    }
    const found = preflight(context, host);
    refusals.push(
      ...checkOccupied(context, host),
      ...found.refusals,
      ...checkDisks(context, host),
      ...checkEtcdFolder(context, host),
    );
    warnings.push(...found.warnings);
  }
  const clocks = checkClocks(context);
  refusals.push(...clocks.refusals);
  warnings.push(...clocks.warnings);
}

function checkDuplicateMachines(hosts: LiveHost[]): Refusal[] {
  const byMachine = new Map<string, LiveHost>();
  return hosts.flatMap((host): Refusal[] => {
    const { machineId, bootId } = host.state.facts;
    const twin = byMachine.get(machineId);
    byMachine.set(machineId, twin ?? host);
    if (!twin) return [];
    const names = namesOf([twin, host]);
    return twin.state.facts.bootId === bootId
      ? [
          {
            code: 'same-machine',
            message: `${names} are the same machine, listed twice`,
            fix: 'Keep one of them in the site file.',
          },
        ]
      : [
          {
            code: 'cloned-machine',
            message: `${names} have the same machine ID, so one is a clone`,
            fix: 'Re-image the clone, or empty its /etc/machine-id and reboot it.',
          },
        ];
  });
}

function checkIdentity(context: PlanContext, host: LiveHost): Refusal | undefined {
  const { name, state } = host;
  const { record, unreadableRecord } = state;
  // Where the host trusts this cluster's CA, the record can only be this cluster's, and is written again.
  if (unreadableRecord && !isOurs(context, state)) {
    return {
      code: 'record-lost',
      message: `${name} belongs to a cluster, but its record ${RECORD} cannot be read: ${unreadableRecord.reason}`,
      fix: `If it is this cluster's host, list all etcd and control-plane hosts and use the .garboard folder of whoever applied last, or use garboard restore. To start over, re-image ${name}.`,
    };
  }
  if (record && record.uid !== context.uid) {
    const fix =
      "Check the host's address. To reuse the host, remove it from that cluster or reset that cluster, with that cluster's site file.";
    return {
      code: 'other-cluster',
      message: `${name} belongs to another cluster (${record.site}, ${record.uid})`,
      fix,
    };
  }
  if (record && record.host.name !== name) {
    const fix = `Call it ${record.host.name} in the site file. To rename a host, remove it, apply, and add it again. Re-image a clone.`;
    return {
      code: 'renamed-host',
      message: `the machine listed as ${name} joined this cluster as ${record.host.name}`,
      fix,
    };
  }
  const former = context.observed.formerAddresses[name];
  if (
    former?.record?.uid === context.uid &&
    former.record.host.name === name &&
    former.facts.bootId !== state.facts.bootId
  ) {
    const fix = 'Power the old machine off, or list the new one under another name and remove the old.';
    return {
      code: 'host-still-there',
      message: `${name} has a new address, but another machine still runs as ${name} at the old one`,
      fix,
    };
  }
  return undefined;
}

function checkOccupied(context: PlanContext, host: LiveHost): Refusal[] {
  const { name, state } = host;
  const { record } = state;
  // What garboard replaces of a predecessor's is kept.
  if (state.occupied.length === 0 || state.predecessors) return [];
  const isNew = !isOurs(context, state);
  const gainsRole = record && host.roles.some((role) => !record.host.roles.includes(role));
  // With that list lost, garboard's own files would all count as someone else's.
  const listsItsFiles = !state.unlistedFiles;
  const { files, settings } = desiredStateOf(context)(host);
  // What one of the site's own files replaces is kept too.
  const wouldClaim = (path: string): boolean =>
    files.has(path) &&
    !settings?.files[path] &&
    !files.get(path)?.keepsOriginal &&
    (isNew || (!state.files[path] && (gainsRole || (listsItsFiles && ONCE_BY_HAND.test(path)))));
  const becomesNode = isNode(host) && (isNew || (record && !isNode(record.host)));
  const inTheWay = state.occupied.filter(
    (path) =>
      wouldClaim(path.replace(/^(\/usr)?\/lib\/systemd/, '/etc/systemd')) ||
      (isNew && path.startsWith(KUBERNETES)) ||
      (becomesNode && path.startsWith(CNI_CONFIG)),
  );
  if (inTheWay.length === 0) return [];
  if (isNew && inTheWay.some((path) => path in textsOn(state))) {
    const message = `${name} was installed by garboard, but its record is lost, and its cluster's record or current keys were not found on any host of the site file`;
    const fix = `List the cluster's etcd and control-plane hosts, and use the .garboard folder of whoever applied last. If that does not help, use garboard restore. To start over, re-image ${name}.`;
    return [{ code: 'record-lost', message, fix }];
  }
  const fix =
    'garboard overwrites only its own files. Check the address; then uninstall what put them there, or move them away.';
  return [
    {
      code: 'host-in-use',
      message: `${name} already has files that garboard did not write: ${inTheWay.join(', ')}`,
      fix,
    },
  ];
}

function checkEtcdFolder(context: PlanContext, host: LiveHost): Refusal[] {
  const { name, state } = host;
  if (!isEtcd(host) || pendingDisksOf(context, host).some(([{ use }]) => use === 'etcd')) return [];
  if (state.missingEtcdMount) {
    const fix =
      "Mount it, or remove it from /etc/fstab. While it is not mounted, the etcd member's data would seem to be lost.";
    return [{ code: 'disk-not-mounted', message: `${state.missingEtcdMount} is not mounted on ${name}`, fix }];
  }
  if (!hasForeignData(context, state)) return [];
  const message = `${context.site.etcd.dataDir} on ${name} holds the data of another etcd cluster (${state.etcdData?.clusterId})`;
  return unlessAllowed(
    'foreign-data',
    context.allow,
    message,
    'Check that this is the right host; the data would be moved aside.',
  );
}
