import gt from 'semver/functions/gt.js';
import { adoptionIn, conflictWith, RESET_COMMAND, restoreIn } from '../../cluster/in-progress.ts';
import { rotateCommand } from '../../cluster/key-changes.ts';
import { type Observed, SALVAGE } from '../../cluster/observed.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { isCore, isEtcd } from '../../schema/roles.ts';
import { namesOf, same } from '../../util/compare.ts';
import { isBootstrapping, type PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { checkWaysToJoin } from '../hosts/script-hosts.ts';
import { checkStorageEdits } from '../storage/checks.ts';
import { checkLocalVolumes } from '../storage/local-volumes.ts';
import { checkFixedSettings } from './fixed-settings.ts';
import { checkQuota } from './quota.ts';

export const RESTORE_ADVICE = 'To restore the cluster from a backup, use garboard restore.';
/** Only a listed host leads to the others, so a file that replaces them all looks like a cluster that was wiped. */
const KEEP_ONE_ADVICE =
  'If the site file replaces every etcd and control-plane host, keep one of them listed until the new ones have joined.';

/** What stops every command that changes hosts. */
export function checkReadable(observed: Observed, release: string): Refusal[] {
  const changedKeys = Object.entries(observed.unreachable).flatMap(([name, { reason, hostKeyChanged }]): Refusal[] =>
    hostKeyChanged
      ? [
          {
            code: 'host-key-changed',
            message: `${name}: ${reason}`,
            fix: 'If the host was re-imaged, remove its old host key with ssh-keygen -R, and log in once to accept the new one. Otherwise find out which machine has that address now.',
          },
        ]
      : [],
  );
  const writer = observed.cluster?.record?.garboard ?? release;
  if (
    Object.values(observed.hosts).some(({ unreadableRecord }) => unreadableRecord?.kind === 'newer') ||
    (writer !== release && gt(writer, release))
  ) {
    return [
      ...changedKeys,
      {
        code: 'newer-record',
        message: `this cluster is managed by a release of garboard that is newer than ${release}`,
        fix: 'Upgrade garboard.',
      },
    ];
  }
  return changedKeys;
}

/** Why the site file cannot be applied to this cluster as a whole. */
export function checkCluster(context: PlanContext, { rebuilding = false } = {}): Refusal[] {
  const { observed, record, site, allow } = context;
  const { cluster } = observed;
  const [reset] = checkConflicts('any change', observed);
  if (reset) return [{ ...reset, code: 'reset-unfinished' }];
  if (cluster && cluster.name !== site.name) {
    const message = `these hosts run the cluster ${cluster.name}, but the site file is for ${site.name}`;
    const refusals = unlessAllowed('rename-site', allow, message, 'Check that this is the right site file.');
    if (refusals.length > 0) return refusals;
  }
  const restore = restoreIn(record);
  if (!rebuilding && restore && !restore.hasData) {
    const command = restore.source === SALVAGE ? 'recover' : 'restore';
    const message = `garboard ${command} was started but did not finish, and etcd's data is not restored yet`;
    return [{ code: 'unfinished', message, fix: `Run the same garboard ${command} again.` }];
  }
  const bootstrapRefusals = !rebuilding && isBootstrapping(context) ? checkBootstrap(context) : [];
  if (!record || bootstrapRefusals.length > 0) return bootstrapRefusals;
  if (!observed.hasKeys) {
    const fix =
      'Make a control-plane host reachable, or get the .garboard folder from anyone who has applied this site.';
    return [
      { code: 'keys-lost', message: "the cluster's keys were not found on any reachable host or in local state", fix },
    ];
  }
  return [
    ...checkFixedSettings(site, record),
    ...checkStorageEdits(context),
    ...checkLocalVolumes(context),
    ...(rebuilding ? [] : checkQuota(context)),
    ...checkWaysToJoin(context),
    ...checkDepartures(context),
  ];
}

function checkBootstrap({ observed, record, site, allow, inScope }: PlanContext): Refusal[] {
  const absent = site.hosts.filter((host) => isCore(host) && !(observed.hosts[host.name] && inScope(host)));
  if (absent.length > 0) {
    const message = record
      ? `finishing the bootstrap needs every etcd and control-plane host, but these are unreachable or excluded from this run: ${namesOf(absent)}`
      : `no cluster was found, but ${namesOf(absent)} may hold one: bootstrap needs every etcd and control-plane host to be reachable and included in the run`;
    return [
      {
        code: 'founding-needs-all',
        message,
        fix: 'Make them reachable, and run the command again without --limit.',
      },
    ];
  }
  if (record) {
    const core = (hosts: Pick<ClusterRecord['hosts'][number], 'name' | 'ip' | 'roles'>[]): unknown =>
      hosts.filter(isCore).map((host) => [host.name, host.ip, isEtcd(host)]);
    if (same(core(record.hosts), core(site.hosts))) return [];
    const fix = `Finish the bootstrap with those hosts and change them afterwards, or start over with: ${RESET_COMMAND}`;
    return [
      {
        code: 'founders-changed',
        message: `the bootstrap was started with ${namesOf(record.hosts.filter(isCore))}, but the etcd and control-plane hosts in the site file have changed since`,
        fix,
      },
    ];
  }
  if (observed.cluster) {
    const fix = `${KEEP_ONE_ADVICE} If they were wiped, the cluster's data is gone from them. ${RESTORE_ADVICE} To start over instead, run: ${RESET_COMMAND}`;
    return [
      {
        code: 'data-lost',
        message: `workers belong to the cluster ${observed.cluster.name}, but no etcd or control-plane host has its record`,
        fix,
      },
    ];
  }
  if (!observed.rememberedUid) return [];
  const message = `cluster ${site.name} (${observed.rememberedUid}) exists in local state, but was not found on any host`;
  return unlessAllowed(
    'new-cluster',
    allow,
    message,
    `${KEEP_ONE_ADVICE} If they were wiped, the cluster's data is gone from them. ${RESTORE_ADVICE}`,
  );
}

function checkDepartures({ departures, allow, inScope, observed }: PlanContext): Refusal[] {
  return departures
    .filter(({ host }) => inScope(host))
    .flatMap(({ host, remains, lostRoles, waiver }) => {
      const message = remains
        ? `${host.name} would lose the role ${lostRoles.join(', ')}`
        : `${host.name} is in the cluster but not in the site file, so it would be removed`;
      // The record lacks a host's own key file, which would make a live host look dead.
      const isLockedOut = !remains && observed.unreachable[host.name]?.refusedLogin;
      return [
        ...unlessAllowed(waiver, allow, message, 'If the site file is out of date, get the current one.'),
        ...(isLockedOut
          ? unlessAllowed(
              'abandon-hosts',
              allow,
              `${host.name} is up but refuses the SSH login, so it would be neither drained nor cleaned`,
              'If it had an SSH key of its own, add that key to your SSH agent or your SSH configuration.',
            )
          : []),
      ];
    });
}

export const NOT_ADOPTED: Refusal = {
  code: 'not-adopted',
  message: 'kubeadm runs this cluster, and garboard has not adopted it',
  fix: 'To take it over, run: garboard apply --allow adopt',
};

/** Only the commands of an adoption keep its way back open. */
export function checkNoAdoption({ foreign, cluster }: Observed): Refusal[] {
  if (foreign) return [NOT_ADOPTED];
  if (!adoptionIn(cluster?.record)) return [];
  return [
    {
      code: 'adoption-open',
      message: 'the adoption is not finished, and this command could close the way back to kubeadm',
      fix: 'Give up the way back with garboard adopt --finish, or take it with garboard adopt --undo.',
    },
  ];
}

export function checkConflicts(work: Parameters<typeof conflictWith>[0], observed: Observed): Refusal[] {
  const other = conflictWith(work, observed);
  if (!other) return [];
  return [
    {
      code: 'unfinished',
      message: `${other.what} was started but did not finish`,
      fix: `Finish it first, with: ${other.command}`,
    },
  ];
}

export const hasExpired = ({ keys, observed }: PlanContext): boolean =>
  keys.expires !== undefined && keys.expires <= observed.now;

export const CA_EXPIRED: Refusal = {
  code: 'ca-lapsed',
  message: 'a CA has expired',
  fix: `Replace it first, with: ${rotateCommand('ca')}`,
};
