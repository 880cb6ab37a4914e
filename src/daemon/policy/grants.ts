import ipaddr from 'ipaddr.js';
import { familyOf } from '../../util/ip.ts';
import { compact } from '../../util/lists.ts';
import { perObject, remembered } from '../../util/memo.ts';
import { rangeOf } from '../nftables/nft-text.ts';
import { type Endpoint, type Select, selectorOver } from './endpoints.ts';
import type { Labels, Peer, Policy, PolicyPort, Protocol } from './objects.ts';

export interface Block {
  cidr: string;
  except: string[];
}

export type Side = 'any' | Block | Endpoint[];

export interface PortRange {
  protocol: Protocol;
  first: number;
  last: number;
}

/** Connections that one rule of a policy allows. */
export interface Grant {
  /** The pods that the policy selects: the servers for ingress, and the clients for egress. */
  subjects: Endpoint[];
  peers: Side;
  ports: 'any' | PortRange[];
}

/** One direction of all policies. A pod that is isolated has only the connections that a grant gives it. */
export interface Isolation {
  isolated: Set<Endpoint>;
  grants: Grant[];
}

export type Direction = 'ingress' | 'egress';

const LAST_PORT = 65_535;

export const localsOf = perObject((endpoints: Endpoint[]) => endpoints.filter(({ port }) => port !== undefined));

const parsedAddressesOf = perObject(({ addresses }: Endpoint) => addresses.map((address) => ipaddr.parse(address)));

const parsedBlockOf = perObject(({ cidr, except }: Block) => ({
  range: ipaddr.parseCIDR(cidr),
  holes: except.map((each) => ipaddr.parseCIDR(each)),
}));

/** Leaves out the rules that concern no pod of this Node, on either side. */
export function isolationOf(
  policies: Policy[],
  endpoints: Endpoint[],
  namespaces: ReadonlyMap<string, Labels>,
): Record<Direction, Isolation> {
  const select = selectorOver(endpoints, namespaces);
  const named = namedPortResolver(endpoints);

  function inDirection(direction: Direction): Isolation {
    const { isolated, grants }: Isolation = { isolated: new Set(), grants: [] };
    for (const { namespace, spec } of policies) {
      if (!spec.policyTypes.includes(direction === 'ingress' ? 'Ingress' : 'Egress')) continue;
      const subjects = select(namespace, spec.podSelector);
      if (subjects.length === 0) continue;
      for (const subject of subjects) isolated.add(subject);
      const rules: { from?: Peer[]; to?: Peer[]; ports?: PolicyPort[] }[] = spec[direction] ?? [];
      for (const { from, to, ports = [] } of rules)
        for (const peers of sidesOf(from ?? to ?? [], namespace, select))
          if (localsOf(subjects).length > 0 || mayBeLocal(peers, localsOf(endpoints)))
            grants.push(...grantsOf(direction, subjects, peers, ports, named));
    }
    return { isolated, grants };
  }

  return { ingress: inDirection('ingress'), egress: inDirection('egress') };
}

/** A peer that cannot be read, as of a later Kubernetes, allows nothing. */
function sidesOf(peers: Peer[], namespace: string, select: Select): Side[] {
  if (peers.length === 0) return ['any'];
  return peers.flatMap(({ ipBlock, namespaceSelector, podSelector }): Side[] => {
    if (!ipBlock) return namespaceSelector || podSelector ? [select(namespaceSelector ?? namespace, podSelector)] : [];
    const [cidr, except] = [rangeOf(ipBlock.cidr), (ipBlock.except ?? []).map(rangeOf)];
    if (!cidr || except.includes(undefined)) return [];
    return [{ cidr, except: compact(except).filter((range) => familyOf(range) === familyOf(cidr)) }];
  });
}

function mayBeLocal(side: Side, locals: Endpoint[]): boolean {
  if (side === 'any') return locals.length > 0;
  return Array.isArray(side) ? localsOf(side).length > 0 : locals.some((local) => within(side, [local]).length > 0);
}

/** The endpoints that have addresses in the block, with only those addresses. */
function within(block: Block, endpoints: Endpoint[]): Endpoint[] {
  const { range, holes } = parsedBlockOf(block);
  return endpoints.flatMap((endpoint) => {
    const inside = parsedAddressesOf(endpoint).filter(
      (ip) => ip.kind() === range[0].kind() && ip.match(range) && !holes.some((hole) => ip.match(hole)),
    );
    return inside.length > 0 ? { ...endpoint, addresses: inside.map(String) } : [];
  });
}

/** The servers that have a port of that name, by its number. */
type ResolveName = (servers: Side, name: string, protocol: Protocol) => Map<number, Endpoint[]>;

function namedPortResolver(endpoints: Endpoint[]): ResolveName {
  const answers = new Map<Endpoint[], Map<string, Map<number, Endpoint[]>>>();
  const blocks = new Map<string, Endpoint[]>();
  const podsOf = (side: Side): Endpoint[] =>
    side === 'any'
      ? endpoints
      : Array.isArray(side)
        ? side
        : remembered(blocks, JSON.stringify(side), () => within(side, endpoints));
  return (side, name, protocol) => {
    const servers = podsOf(side);
    const known = remembered(answers, servers, () => new Map<string, Map<number, Endpoint[]>>());
    return remembered(known, `${name}/${protocol}`, () => {
      const byNumber = new Map<number, Endpoint[]>();
      for (const server of servers)
        for (const each of server.ports)
          if (each.name === name && each.protocol === protocol) remembered(byNumber, each.port, () => []).push(server);
      return byNumber;
    });
  };
}

function grantsOf(
  direction: Direction,
  subjects: Endpoint[],
  peers: Side,
  ports: PolicyPort[],
  named: ResolveName,
): Grant[] {
  if (ports.length === 0) return [{ subjects, peers, ports: 'any' }];
  const ranges = ports.flatMap(({ protocol = 'TCP', port, endPort }): PortRange[] =>
    typeof port === 'string' ? [] : [{ protocol, first: port ?? 0, last: endPort ?? port ?? LAST_PORT }],
  );
  // A name means another number in each server.
  const byName = ports.flatMap(({ protocol = 'TCP', port }) =>
    typeof port === 'string'
      ? [...named(direction === 'ingress' ? subjects : peers, port, protocol)].map(
          ([number, servers]): Grant => ({
            ...(direction === 'ingress' ? { subjects: servers, peers } : { subjects, peers: servers }),
            ports: [{ protocol, first: number, last: number }],
          }),
        )
      : [],
  );
  return [...(ranges.length > 0 ? [{ subjects, peers, ports: ranges }] : []), ...byName];
}
