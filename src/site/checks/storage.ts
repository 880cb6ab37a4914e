import { exportIdOf } from '../../cluster/storage.ts';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { isNfs, POOL_ROLES, poolRoleOf } from '../../schema/roles.ts';
import { familyOf } from '../../util/ip.ts';
import { diagnosticIf, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

/** Each takes one port of a range on its hosts. */
const MAX_VOLUMES = 64;

/** GlusterFS's own command line takes these for its keywords. */
const KEYWORDS = [
  'volume',
  'type',
  'subvolumes',
  'option',
  'end-volume',
  'all',
  'description',
  'force',
  'snap-max-hard-limit',
  'snap-max-soft-limit',
  'auto-delete',
  'activate-on-create',
  'help',
  'help-xml',
];

export const storageDiagnostics = (site: ReadableSite): DiagnosticAt<Path>[] => [
  ...hostDiagnostics(site),
  ...volumeDiagnostics(site),
];

function hostDiagnostics({ hosts }: ReadableSite): DiagnosticAt<Path>[] {
  const first = hosts.find(isNfs);
  return hosts.flatMap((host) => {
    const path = [...host.path, 'roles'];
    return [
      ...diagnosticIf(
        isNfs(host) && host !== first,
        path,
        `${first?.name} is already the nfs host`,
        'Give the nfs role to one host only.',
      ),
      ...diagnosticIf(
        POOL_ROLES.every((role) => host.roles.includes(role)),
        path,
        'a host can be in one GlusterFS pool only',
        "Keep one of the two roles. A registry's volume may also be of the type glusterfs.",
      ),
      ...diagnosticIf(
        poolRoleOf(host) && familyOf(host.ip) === 6,
        path,
        'GlusterFS needs hosts with IPv4 addresses',
        'Use nfs.',
      ),
    ];
  });
}

function volumeDiagnostics({ storage, roster }: ReadableSite): DiagnosticAt<Path>[] {
  const volumes = Object.entries(storage?.volumes ?? {});
  return volumes.flatMap(([name, { type, rootSquash }]) => {
    const path = ['storage', 'volumes', name];
    const alike = volumes.filter(([, other]) => other.type === type).map(([other]) => other);
    const twin = type === 'nfs' && alike.find((other) => exportIdOf(other) === exportIdOf(name));
    return [
      ...diagnosticIf(
        roster && !roster.some(({ roles }) => roles.includes(type)),
        [...path, 'type'],
        `no host has the role ${type}`,
        'Give a host that role. If you are removing the last such host, remove its volumes from the file too: their data stays on the host.',
      ),
      ...diagnosticIf(
        twin && twin !== name,
        path,
        `this name gives the same NFS export number as ${twin}`,
        'Rename the newer volume.',
      ),
      ...(type === 'nfs'
        ? []
        : [
            ...diagnosticIf(
              rootSquash !== undefined,
              [...path, 'rootSquash'],
              'this key has no effect on a volume that is not nfs',
              'Remove it.',
            ),
            ...diagnosticIf(
              KEYWORDS.includes(name),
              path,
              `GlusterFS does not accept ${name} as a volume name`,
              'Choose another.',
            ),
            ...diagnosticIf(
              alike.indexOf(name) === MAX_VOLUMES,
              path,
              `a GlusterFS pool can have at most ${MAX_VOLUMES} volumes`,
              'Remove some.',
            ),
          ]),
    ];
  });
}
