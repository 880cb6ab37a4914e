import {
  hasPublicApi,
  isOwnLoadBalancer,
  type PoolHost,
  poolHostsOf,
  stackNameOf,
  VOLUME_DEVICES,
} from '../../cluster/pools.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Place, Problem } from '../../errors/site-error.ts';
import { labelValue } from '../../schema/node-schema.ts';
import type { OpenStack } from '../../schema/openstack-schema.ts';
import { isEtcd, isNode } from '../../schema/roles.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import type { StackFile } from '../../schema/stack-file.ts';
import { isSet, validAt } from '../tree/partial.ts';
import { childOf, type MapTree, nameOf, type Path, problemIn, type Tree, treeAt } from '../tree/tree.ts';
import { cloudConfigOf } from './cloud-config.ts';
import { layer } from './layer.ts';

export interface Expansion {
  problems: Problem[];
  /** What the site asks of the cloud, and the stack file lacks. */
  unbuilt: Problem[];
  /** The hosts that have no address yet. */
  pending: Set<string>;
}

const BUILD_IT = 'Run garboard openstack apply, which creates what is missing and writes the stack file.';
const FROM_POOL = new Diagnostic('this key cannot be set on a pool host, because its pool sets it', 'Remove it.');

/** Writes the pools' hosts and the stack's addresses into the site, so that every check and command sees them. */
export function expandPools(root: MapTree, stackFile: StackFile | undefined): Expansion {
  const expansion: Expansion = { problems: [], unbuilt: [], pending: new Set() };
  const name = validAt(root, ['name'], siteSchema.shape.name);
  const openstack = validAt(root, ['openstack'], siteSchema.shape.openstack);
  const listed = childOf(root, 'hosts');
  const entries = listed?.kind === 'list' ? listed.items : [];
  if (name === undefined || !openstack) {
    // Hosts of an unreadable pool may make the roles right, and an entry of `hosts` may only add to one of them.
    const place = listed?.place ?? root.place;
    const whole = entries.map((entry) => (childOf(entry, 'ip') && childOf(entry, 'roles') ? entry : unknownAt(place)));
    root.entries.set('hosts', { kind: 'list', place, items: [...whole, unknownAt(place)] });
    return expansion;
  }
  const built = stackFile?.stack.name === stackNameOf(name, openstack) ? stackFile : undefined;
  const lacks = (path: Path, what: string): void =>
    void expansion.unbuilt.push(
      problemIn(root, ['openstack', ...path], new Diagnostic(`the stack file has no address for ${what}`, BUILD_IT)),
    );

  const hosts = new Map<string | Tree, Tree>();
  for (const host of poolHostsOf(name, openstack)) {
    const addresses = built?.hosts[host.name];
    if (!addresses) expansion.pending.add(host.name);
    if (!addresses || (host.floatingIps && !addresses.externalIp)) lacks(['pools', host.pool], host.name);
    hosts.set(host.name, hostTree(root, host, addresses));
  }
  for (const [index, entry] of entries.entries()) {
    const key = nameOf(entry) ?? entry;
    const own = hosts.get(key);
    const clashes = own ? ['ip', 'externalIp', 'roles'].filter((each) => childOf(entry, each)) : [];
    expansion.problems.push(...clashes.map((each) => problemIn(root, ['hosts', index, each], FROM_POOL)));
    if (clashes.length === 0) hosts.set(key, own ? layer(own, entry, 'hosts[]', expansion.problems) : entry);
  }
  const place = placeOf(root, ['openstack', 'pools']);
  if (listed?.kind !== 'broken') root.entries.set('hosts', { kind: 'list', place, items: [...hosts.values()] });

  if (isOwnLoadBalancer(openstack.apiBalancer) && !built?.api?.[hasPublicApi(openstack) ? 'externalIp' : 'ip'])
    lacks(['apiBalancer'], "the API's load balancer");
  if (isOwnLoadBalancer(openstack.etcdBalancer) && !built?.etcd) lacks(['etcdBalancer'], "etcd's load balancer");
  addSettings(root, openstack, built, expansion.problems);
  return expansion;
}

function hostTree(root: Tree, host: PoolHost, addresses: StackFile['hosts'][string] | undefined): Tree {
  const pool = ['openstack', 'pools', host.pool];
  const place = placeOf(root, pool);
  const disks = {
    etcd: host.etcdVolume && isEtcd(host) ? VOLUME_DEVICES.etcd : undefined,
    images: host.imagesVolume && isNode(host) ? VOLUME_DEVICES.images : undefined,
  };
  return mapAt(place, {
    name: host.name,
    ip: addresses?.ip ?? unknownAt(place),
    externalIp: host.floatingIps ? addresses?.externalIp : undefined,
    roles: treeAt(root, [...pool, 'roles']),
    group: treeAt(root, [...pool, 'group']),
    // Nova allows names that no label can hold.
    zone: labelValue.safeParse(host.zone).data,
    disks: disks.etcd || disks.images ? mapAt(place, disks) : undefined,
  });
}

function addSettings(root: MapTree, openstack: OpenStack, built: StackFile | undefined, problems: Problem[]): void {
  const place = placeOf(root, ['openstack']);
  const section = (key: string): MapTree | undefined => {
    if (!isSet(root, [key])) root.entries.set(key, mapAt(place, {}));
    const tree = childOf(root, key);
    return tree?.kind === 'map' ? tree : undefined;
  };
  const append = (map: MapTree | undefined, key: string, item: Tree | string): void => {
    if (map && !isSet(map, [key])) map.entries.set(key, { kind: 'list', place, items: [] });
    const list = childOf(map, key);
    if (list?.kind === 'list') list.items.push(treeOf(place, item));
  };

  if (built?.api && isOwnLoadBalancer(openstack.apiBalancer)) {
    const { ip, externalIp } = built.api;
    const addresses = hasPublicApi(openstack) && externalIp ? [externalIp, ip] : [ip];
    for (const address of addresses) {
      if (isSet(root, ['api', 'address'])) append(section('api'), 'extraNames', address);
      else section('api')?.entries.set('address', treeOf(place, address));
    }
  }
  if (built?.etcd && isOwnLoadBalancer(openstack.etcdBalancer)) append(section('etcd'), 'extraNames', built.etcd.ip);
  const ca = treeAt(root, ['openstack', 'ca']);
  if (ca && openstack.ca) append(root, 'trustedCas', ca);
  if (!openstack.controller) return;
  if (isSet(root, ['cloudProvider', 'config'])) {
    const diagnostic = new Diagnostic('openstack.controller writes this file too', 'Keep one of them.');
    problems.push(problemIn(root, ['cloudProvider', 'config'], diagnostic));
  } else if (built) {
    const secret = cloudConfigOf(openstack.controller, built.cloud);
    section('cloudProvider')?.entries.set('config', { kind: 'secret', place, secret });
  }
}

const placeOf = (root: Tree, path: Path): Place => (treeAt(root, path) ?? root).place;

/** No check looks at it, and nothing is reported of it. */
const unknownAt = (place: Place): Tree => ({ kind: 'broken', place, pending: [] });

const treeOf = (place: Place, value: Tree | string): Tree =>
  typeof value === 'string' ? { kind: 'text', place, text: value } : value;

function mapAt(place: Place, values: Record<string, Tree | string | undefined>): MapTree {
  const entries = Object.entries(values).flatMap(([key, value]): [string, Tree][] =>
    value === undefined ? [] : [[key, treeOf(place, value)]],
  );
  return { kind: 'map', place, entries: new Map(entries), partial: false };
}
