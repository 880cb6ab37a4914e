import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Problem } from '../../errors/site-error.ts';
import { listed } from '../../util/words.ts';
import { isSet, type PartialHost } from '../tree/partial.ts';
import { type Path, problemIn, type Tree, treeAt } from '../tree/tree.ts';

export function roleProblems(root: Tree, hosts: PartialHost[]): Problem[] {
  // A host whose roles are unreadable may be the one that makes the counts right.
  if (hosts.length === 0 || hosts.some(({ roles }) => !roles)) return [];
  const problems: Problem[] = [];
  if (!hosts.some(({ roles }) => roles?.includes('control-plane'))) {
    const fix = 'Give it to one host, or to three for high availability.';
    problems.push(problemIn(root, ['hosts'], new Diagnostic('no host has the control-plane role', fix)));
  }
  const members = hosts.filter(({ roles }) => roles?.includes('etcd'));
  if (![1, 3, 5].includes(members.length)) {
    const names =
      members.length > 7
        ? ''
        : ` (${listed(
            members.map(({ label }) => label),
            'and',
          )})`;
    const count =
      members.length === 0 ? 'no host has the etcd role' : `${members.length} hosts have the etcd role${names}`;
    const fix = 'Give it to 1, 3 or 5 hosts: 3 survive the loss of one, and 5 the loss of two.';
    problems.push(problemIn(root, lastSetRoles(root, members) ?? ['hosts'], new Diagnostic(count, fix)));
  }
  return problems;
}

/** The roles that tipped the count: those that an overlay set, else the last. */
function lastSetRoles(root: Tree, members: PartialHost[]): Path | undefined {
  const paths = members.map(({ path }) => [...path, 'roles']);
  return paths.findLast((path) => isFromOverlay(root, path)) ?? paths.at(-1);
}

function isFromOverlay(root: Tree, path: Path): boolean {
  return treeAt(root, path)?.place.file !== root.place.file;
}

interface Claim {
  host: PartialHost;
  path: Path;
}

export function repeatedAddressProblems(root: Tree, hosts: PartialHost[]): Problem[] {
  const problems: Problem[] = [];
  const claims = new Map<string, Claim>();

  /** Whether no other host has claimed `what`. */
  function claim(what: string, host: PartialHost, keys: Path, fix: string): boolean {
    const mine = { host, path: [...host.path, ...keys] };
    const first = claims.get(what) ?? mine;
    claims.set(what, first);
    if (first.host === host) return true;
    const blameFirst = isFromOverlay(root, first.path) && !isFromOverlay(root, mine.path);
    const [blamed, other] = blameFirst ? [first, mine] : [mine, first];
    const place = treeAt(root, other.path)?.place;
    const message = `${what} is also used by ${other.host.label} (${place?.file}:${place?.line})`;
    problems.push(problemIn(root, blamed.path, new Diagnostic(message, fix)));
    return false;
  }

  for (const host of hosts) {
    const distinct = (['ip', 'secondaryIp', 'externalIp'] as const)
      .map((key) => !host[key] || claim(`the address ${host[key]}`, host, [key], 'Give each host its own address.'))
      .every(Boolean);
    const [keys, address] = sshTarget(root, host);
    if (address && host.sshPort && (distinct || host.sshAddress)) {
      const fix = 'Give each host its own ssh.address or ssh.port, or both would be installed on one machine.';
      claim(`the SSH target ${address} port ${host.sshPort}`, host, keys, fix);
    }
  }
  return problems;
}

function sshTarget(root: Tree, host: PartialHost): [keys: Path, address: string | undefined] {
  if (isSet(root, [...host.path, 'ssh', 'address'])) return [['ssh', 'address'], host.sshAddress];
  return isSet(root, [...host.path, 'externalIp']) ? [['externalIp'], host.externalIp] : [['ip'], host.ip];
}
