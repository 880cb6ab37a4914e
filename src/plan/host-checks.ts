import coerce from 'semver/functions/coerce.js';
import lt from 'semver/functions/lt.js';
import { namesOf } from '../cluster/compare.ts';
import { OLDEST_KERNEL } from '../cluster/node-needs.ts';
import type { HostState } from '../cluster/observed.ts';
import { CNI_CONFIG, ETCD_DATA, KUBERNETES } from '../cluster/paths.ts';
import { isEtcd, isNode } from '../cluster/roles.ts';
import { missingToolsOf } from './prepare-host.ts';
import { hasForeignData, type LiveHost, type Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import type { Refusal } from './step.ts';
import { unlessAllowed } from './waivers.ts';

/** Why garboard must not touch the machines that the site file names. */
export function checkHosts(situation: Situation, stage: Stage): Refusal[] {
  const twins = checkTwins(situation.live);
  if (twins.length > 0) return twins;
  return situation.live.flatMap((host) => {
    const identity = checkIdentity(situation, host, stage);
    return identity ? [identity] : [...checkFitness(situation, host), ...checkEtcdFolder(situation, host)];
  });
}

/** A host is ours by its record, or, if that was lost, by the CA that it trusts. */
export function isOurs({ uid, record }: Pick<Situation, 'uid' | 'record'>, state: HostState): boolean {
  if (state.record) return state.record.uid === uid;
  const ours = [record?.keys, record?.keys.standby].flatMap((keys) => [keys?.cluster, keys?.etcd]);
  return state.trustedAuthorities.some((digest) => ours.includes(digest));
}

function checkTwins(hosts: LiveHost[]): Refusal[] {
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
            message: `${names} are one machine, listed twice`,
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

function checkIdentity(situation: Situation, host: LiveHost, stage: Stage): Refusal | undefined {
  const { name, state } = host;
  const { record } = state;
  if (record && record.uid !== situation.uid) {
    const fix =
      "Check the host's address. To free it, remove it from that cluster or reset that cluster, with that cluster's site file.";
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
  const former = situation.observed.formerAddresses[name];
  if (
    former?.record?.uid === situation.uid &&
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
  const isNew = !isOurs(situation, state);
  const gainsRole = record && host.roles.some((role) => !record.host.roles.includes(role));
  if (!isNew && !gainsRole) return undefined;
  const { files } = stage(host);
  const wouldClaim = (path: string): boolean => files.has(path) && (isNew || !state.files[path]);
  const becomesNode = isNode(host) && !(record && isNode(record.host));
  const inTheWay = state.occupied.filter(
    (path) =>
      wouldClaim(path.replace(/^(\/usr)?\/lib\/systemd/, '/etc/systemd')) ||
      (isNew && path.startsWith(KUBERNETES)) ||
      (becomesNode && path.startsWith(CNI_CONFIG)),
  );
  if (inTheWay.length === 0) return undefined;
  const fix =
    'garboard overwrites only its own files. Check the address; then uninstall what put them there, or move them away.';
  return { code: 'host-in-use', message: `${name} already has ${inTheWay.join(', ')}`, fix };
}

function checkFitness(situation: Situation, host: LiveHost): Refusal[] {
  const { facts } = host.state;
  const unfit = (problem: string, fix: string): Refusal => ({
    code: 'unfit-host',
    message: `${host.name} ${problem}`,
    fix,
  });
  const missing = missingToolsOf(situation, host);
  return [
    !facts.hasSystemd && unfit('does not run systemd', 'Use a distribution that does.'),
    !facts.arch && unfit('is neither amd64 nor arm64', 'Use another machine.'),
    !facts.addresses.includes(host.ip) &&
      unfit(
        `has no interface with the address ${host.ip}`,
        `Set its ip to one of ${facts.addresses.join(', ')}. An address behind NAT goes in externalIp.`,
      ),
    isNode(host) &&
      isTooOld(facts.kernel) &&
      unfit(`runs Linux ${facts.kernel}`, `Boot ${OLDEST_KERNEL} or newer, which kube-proxy's nftables mode needs.`),
    missing.length > 0 &&
      !facts.packageManager &&
      unfit(`lacks ${missing.join(', ')}, and has neither apt nor dnf`, 'Install them by hand.'),
  ].filter((refusal) => refusal !== false);
}

const isTooOld = (kernel: string): boolean => lt(coerce(kernel) ?? OLDEST_KERNEL, OLDEST_KERNEL);

function checkEtcdFolder(situation: Situation, host: LiveHost): Refusal[] {
  const { name, state } = host;
  if (!isEtcd(host)) return [];
  if (state.missingEtcdMount) {
    const fix = "Mount it, or take it out of /etc/fstab. Without it, the member's data would seem to be lost.";
    return [{ code: 'disk-not-mounted', message: `${state.missingEtcdMount} is not mounted on ${name}`, fix }];
  }
  if (!hasForeignData(situation, state)) return [];
  const message = `${ETCD_DATA} on ${name} holds the data of another etcd cluster (${state.etcdData?.clusterId})`;
  return unlessAllowed(
    'foreign-data',
    situation.allow,
    message,
    'Check that this is the right host; the data would be moved aside.',
  );
}
