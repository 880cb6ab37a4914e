import { type Family, familyOf, ofFamily } from '../../util/ip.ts';
import { unique } from '../../util/lists.ts';
import { remembered } from '../../util/memo.ts';
import type { Attachment } from '../cni/attachments.ts';
import { addressType, anyOf, block, IP, replacing, set } from '../nftables/nft-text.ts';
import { bridgeRules } from './bridge-rules.ts';
import { type Endpoint, endpointsOf } from './endpoints.ts';
import { type Direction, type Grant, type Isolation, isolationOf, localsOf, type Side } from './grants.ts';
import type { Labels, Pod, Policy } from './objects.ts';

export interface PolicyInputs {
  node: string;
  /** This Node's pod subnets. */
  subnets: string[];
  /** Addresses in them that are the daemon's own. */
  probeAddresses: string[];
  attachments: Attachment[];
  pods: ReadonlyMap<string, Pod>;
  namespaces: ReadonlyMap<string, Labels>;
  policies: Policy[];
}

const [FILTER, BRIDGE] = ['inet garboard-policy', 'bridge garboard-policy'];
const DIRECTIONS = ['egress', 'ingress'] as const;

export const NO_POLICY_RULES = replacing({ [FILTER]: [], [BRIDGE]: [] });

/**
 * The whole text for nft. Every packet is judged by its connection, whose server is the one after kube-proxy's translation. So
 * a change of policy, or of an address's owner, also ends the connections that it no longer allows.
 */
export function policyRules(inputs: PolicyInputs): string {
  const { node, subnets, attachments, pods, namespaces, policies } = inputs;
  if (policies.length === 0) return NO_POLICY_RULES;
  const endpoints = endpointsOf(node, pods, attachments);
  const isolation = isolationOf(policies, endpoints, namespaces);
  const families = subnets.map((subnet) => familyRules(subnet, localsOf(endpoints), isolation, inputs));
  const hook = (name: 'forward' | 'input'): string[] =>
    block(`chain ${name}`, [
      `type filter hook ${name} priority -5`,
      'icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } ip6 hoplimit 255 accept',
      'ct state related accept',
      // What this Node itself opens is always allowed, as for the kubelet's probes.
      ...(name === 'input' ? ['iif lo accept', 'ct direction reply accept'] : []),
      ...families.flatMap((each) => each[name]),
    ]);
  const openPorts = localsOf(endpoints).flatMap((each) =>
    isolation.ingress.isolated.has(each) ? [] : (each.port ?? []),
  );
  return replacing({
    [FILTER]: [...families.flatMap(({ parts }) => parts), ...hook('forward'), ...hook('input')],
    [BRIDGE]: bridgeRules(attachments, openPorts),
  });
}

interface FamilyRules {
  parts: string[];
  forward: string[];
  input: string[];
}

function familyRules(
  subnet: string,
  locals: Endpoint[],
  isolation: Record<Direction, Isolation>,
  { probeAddresses }: PolicyInputs,
): FamilyRules {
  const family = familyOf(subnet);
  const ip = IP[family];
  const [client, server] = [`ct original ${ip} saddr`, `ct reply ${ip} saddr`];
  const sets = new AddressSets(family);
  const rules: FamilyRules = { parts: [], forward: [], input: [] };

  for (const direction of DIRECTIONS) {
    const { isolated, grants } = isolation[direction];
    const [subject, peer, field] = direction === 'egress' ? [client, server, 'saddr'] : [server, client, 'daddr'];
    const name = `${direction}${family}`;
    const allowing = (grant: Grant): string[] => {
      const match = sets.match(peer, grant.peers);
      return match === undefined ? [] : portMatches(grant.ports).map((ports) => `${match}${ports}return`);
    };
    const chain = (suffix: string, lines: string[]): string => {
      rules.parts.push(block(`chain ${name}${suffix}`, [...unique(lines), 'drop']).join('\n  '));
      return `${name}${suffix}`;
    };

    const allowed = new Map<Endpoint, string[]>();
    for (const grant of grants) {
      const lines = localsOf(grant.subjects).length > 0 ? allowing(grant) : [];
      for (const local of localsOf(grant.subjects)) remembered(allowed, local, () => []).push(...lines);
    }
    const verdicts = locals
      .filter((local) => isolated.has(local))
      .flatMap((local, index) =>
        // A pod may always reach itself, also through a Service.
        ofFamily(local.addresses, family).map(
          (address) =>
            `${address} : goto ${chain(`_${index}`, [`${peer} ${address} return`, ...(allowed.get(local) ?? [])])}`,
        ),
      );
    const open = [
      ...locals.filter((local) => !isolated.has(local)).flatMap(({ addresses }) => addresses),
      ...probeAddresses,
    ];
    rules.parts.push(...set(`${name}_open`, addressType(family), unique(ofFamily(open, family))));
    // An address of this Node that is in neither list belongs to no known pod.
    chain('', [
      `${subject} @${name}_open return`,
      ...(verdicts.length > 0 ? [`${subject} vmap ${anyOf(verdicts)}`] : []),
    ]);
    const own = [
      `ct state invalid,untracked ${ip} ${field} ${subnet} ${ip} ${field} != @${name}_open drop`,
      `${subject} ${subnet} jump ${name}`,
    ];
    rules.forward.push(...own);
    if (direction === 'egress') rules.input.push(...own);

    // The other Node may still take this Node's address for that of a former pod, so its policies are checked here too.
    const remote = sets.match(
      subject,
      [...isolated].filter(({ port }) => port === undefined),
    );
    if (remote === undefined) continue;
    const remoteLines = grants.flatMap((grant) => {
      const match = grant.subjects.length > localsOf(grant.subjects).length && sets.match(subject, grant.subjects);
      return match ? allowing(withLocalPeers(grant)).map((line) => match + line) : [];
    });
    rules.forward.push(`ct state new ${peer} ${subnet} ${remote}jump ${chain('_remote', remoteLines)}`);
  }
  return { ...rules, parts: [...sets.declarations, ...rules.parts] };
}

const withLocalPeers = (grant: Grant): Grant =>
  Array.isArray(grant.peers) ? { ...grant, peers: localsOf(grant.peers) } : grant;

/** The named sets of one address family. Rules with the same addresses share one. */
class AddressSets {
  readonly declarations: string[] = [];
  readonly #family: Family;
  readonly #byList = new Map<Endpoint[], string>();
  readonly #byContent = new Map<string, string>();

  constructor(family: Family) {
    this.#family = family;
  }

  /** The start of a rule that matches the side, or undefined if it has no address of this family. */
  match(expression: string, side: Side): string | undefined {
    if (side === 'any') return '';
    if (Array.isArray(side)) {
      const name = remembered(this.#byList, side, () => this.#declare(side));
      return name ? `${expression} @${name} ` : undefined;
    }
    if (familyOf(side.cidr) !== this.#family) return undefined;
    return [side.cidr, ...side.except.map((range) => `!= ${range}`)].map((each) => `${expression} ${each} `).join('');
  }

  #declare(endpoints: Endpoint[]): string {
    const addresses: string[] = [];
    for (const endpoint of endpoints)
      for (const address of endpoint.addresses) if (familyOf(address) === this.#family) addresses.push(address);
    if (addresses.length === 0) return '';
    const elements = addresses.join(', ');
    return remembered(this.#byContent, elements, () => {
      const name = `pods${this.#family}_${this.#byContent.size}`;
      this.declarations.push(...set(name, addressType(this.#family), [elements]));
      return name;
    });
  }
}

/** One for each range, since nft refuses a set whose ranges overlap. */
function portMatches(ports: Grant['ports']): string[] {
  if (ports === 'any') return [''];
  return ports.map(
    ({ protocol, first, last }) =>
      `meta l4proto ${PROTOCOLS[protocol]} ct reply proto-src ${first === last ? first : `${first}-${last}`} `,
  );
}

/** Their names would need /etc/protocols. */
const PROTOCOLS = { TCP: 6, UDP: 17, SCTP: 132 };
