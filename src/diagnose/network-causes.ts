import type { Observed } from '../cluster/observed.ts';
import { type BrokenPath, brokenPathsFrom, ruleFaultsOn } from '../plan/health/network.ts';
import type { Cause, Evidence } from './evidence.ts';

export function networkCauses(evidence: Evidence): Cause[] {
  const { observed } = evidence;
  return Object.keys(observed.hosts)
    .sort()
    .flatMap((host) => [
      ...ruleFaultsOn(observed, host).map(({ message, reason }) => ({
        code: 'rules-not-loaded',
        host,
        message,
        evidence: reason,
        next: `The daemon keeps trying. Its log is in the archive, under hosts/${host}/logs. Fix what that names, then: garboard status`,
      })),
      ...brokenPathsFrom(observed, host).map((path) => pathCause(evidence, host, path)),
    ]);
}

const isForwardingOff = ({ hosts }: Observed, host: string): boolean =>
  hosts[host]?.kernelGaps.includes('net.ipv4.ip_forward') === true;

/** A rule of someone else's that drops what a Node forwards, or what comes through the tunnel. */
function droppingRule(ruleset = ''): string | undefined {
  let [table, chain, hook] = ['', '', ''];
  for (const line of ruleset.split('\n').map((each) => each.trim())) {
    if (line.startsWith('table ')) table = line.replace(/ \{.*/, '');
    if (line.startsWith('chain ')) [chain, hook] = [line.replace(/ \{.*/, ''), ''];
    hook = /^type \w+ hook (\w+)/.exec(line)?.[1] ?? hook;
    const drops = /(^| )(drop|reject)( |$)/.test(line) && !/ (garboard\S*|kube-proxy|firewalld)$/.test(table);
    if (drops && ((hook === 'forward' && !line.includes('invalid')) || / 8472\b/.test(line)))
      return `${table}, ${chain}: ${line}`;
  }
  return undefined;
}

function pathCause({ observed, gathered }: Evidence, from: string, { to, fault, message }: BrokenPath): Cause {
  if (fault === 'small-only') {
    const next = `Raise the MTU of the links between ${from} and ${to}, or lower network.mtu, apply, and restart the pods.`;
    return { code: 'mtu-too-large', host: from, message, next };
  }
  if (isForwardingOff(observed, to))
    return {
      code: 'forwarding-off',
      host: to,
      message: `${message}, since IP forwarding is off there`,
      next: 'garboard apply',
    };
  for (const host of [to, from]) {
    const rule = droppingRule(gathered[host]?.sections.rules);
    const next = `If that rule drops the pods' traffic, remove it on ${host}.`;
    if (rule) return { code: 'pods-unreachable', host, message, evidence: rule, next };
  }
  const isTunnel = observed.cluster?.record?.settings.network.backend !== 'host-gw';
  const next = isTunnel
    ? `Open UDP port 8472 between ${from} and ${to}, in both directions.`
    : `The link between ${from} and ${to} must carry packets with pod addresses. If it cannot, set network.backend to vxlan.`;
  return { code: 'pods-unreachable', host: from, message, next };
}
