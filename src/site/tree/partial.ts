import type * as z from 'zod';
import { hostSchema } from '../../schema/host-schema.ts';
import type { Role } from '../../schema/roles.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { hostSsh } from '../../schema/ssh-schema.ts';
import { childOf, type Path, plainValue, type Tree, treeAt } from './tree.ts';

/** What can be read of a host in a site that has problems. Undefined means unset or unreadable. */
export interface PartialHost {
  path: Path;
  /** For messages. */
  label: string;
  ip?: string;
  secondaryIp?: string;
  externalIp?: string;
  roles?: Role[];
  sshAddress?: string;
  /** Undefined when unreadable. */
  sshPort?: number;
}

/** The value at `path`, or its default. Undefined if it or anything above it is wrong, which is reported elsewhere. */
export function validAt<Value>(root: Tree, path: Path, schema: z.ZodType<Value>): Value | undefined {
  let tree: Tree | undefined = root;
  for (const key of path) {
    const child = childOf(tree, key);
    if (tree?.kind === 'broken' || (!child && tree?.kind === 'map' && tree.partial)) return undefined;
    tree = child;
  }
  return schema.safeParse(plainValue(tree)).data;
}

export function partialHosts(root: Tree): PartialHost[] {
  const list = childOf(root, 'hosts');
  if (list?.kind !== 'list') return [];
  const sitePort = validAt(root, ['ssh', 'port'], siteSchema.shape.ssh.unwrap().shape.port.default(22));
  const hostPort = hostSsh.shape.port.transform((port) => port ?? sitePort);
  return list.items.map((host, index) => ({
    path: ['hosts', index],
    label: validAt(host, ['name'], hostSchema.shape.name) ?? `the host at line ${host.place.line}`,
    ip: validAt(host, ['ip'], hostSchema.shape.ip),
    secondaryIp: validAt(host, ['secondaryIp'], hostSchema.shape.secondaryIp),
    externalIp: validAt(host, ['externalIp'], hostSchema.shape.externalIp),
    roles: validAt(host, ['roles'], hostSchema.shape.roles),
    sshAddress: validAt(host, ['ssh', 'address'], hostSsh.shape.address)?.toLowerCase(),
    sshPort: validAt(host, ['ssh', 'port'], hostPort),
  }));
}

/** Whether a file gives the value, and not a default. */
export function isSet(root: Tree, path: Path): boolean {
  return (treeAt(root, path)?.kind ?? 'null') !== 'null';
}
