import { describe, expect, test } from 'vitest';
import { GROUP_LABEL } from '../../../../src/cluster/node-layers.ts';
import {
  type ApiEndpointSlice,
  type ApiNode,
  endpointsOf,
  type Holder,
  holderOf,
  holdersPath,
} from '../../../../src/daemon/load-balancer/holders.ts';
import { instancesOf, type View } from '../../../../src/daemon/load-balancer/instances.ts';
import { keepalivedConfig } from '../../../../src/daemon/load-balancer/keepalived-config.ts';
import { readAddress } from '../../../../src/daemon/load-balancer/service.ts';
import { service } from './fixtures.ts';

const [A, B, SIX] = ['192.0.2.200', '192.0.2.201', '2001:db8::200'];
const POOL = ['192.0.2.128-192.0.2.255', SIX];
const WEB = service('web', { ingress: [A] });

const nodes = (count: number, own: Record<string, Partial<Holder>> = {}): Holder[] =>
  Array.from({ length: count }, (_, index) => ({
    name: `n${index + 1}`,
    ips: [`192.0.2.${index + 1}`, `2001:db8::${index + 1}`],
    isAvailable: true,
    isCordoned: false,
    ...own[`n${index + 1}`],
  }));

/** Every Node's instances. */
function everywhere(part: Partial<View>, apiRouterId?: number) {
  const view = { services: [WEB], holders: nodes(3), endpoints: [], claims: {}, ...part };
  return view.holders.flatMap(({ name, ips }) =>
    instancesOf(view, { host: name, ips, pool: POOL, apiRouterId }).map((instance) => ({ host: name, ...instance })),
  );
}
const hostsOf = (part: Partial<View>) => everywhere(part).map(({ host }) => host);

describe('an address is run', () => {
  test('by the Nodes that are available and not cordoned', () => {
    expect(hostsOf({ holders: nodes(3, { n1: { isAvailable: false }, n2: { isCordoned: true } }) })).toEqual(['n3']);
  });

  test('by cordoned ones if there is no other', () => {
    expect(hostsOf({ holders: nodes(2, { n1: { isAvailable: false }, n2: { isCordoned: true } }) })).toEqual(['n2']);
  });

  test('under Local, only where its own Service has a ready endpoint of its family', () => {
    const services = [{ ...WEB, isLocal: true }];
    const others = [
      { service: 'other/web', family: 4 as const, nodes: ['n1'] },
      { service: 'default/web', family: 6 as const, nodes: ['n3'] },
    ];
    expect(hostsOf({ services, endpoints: others })).toEqual([]);
    const endpoints = [...others, { service: 'default/web', family: 4 as const, nodes: ['n2'] }];
    expect(hostsOf({ services, endpoints, holders: nodes(3, { n2: { isCordoned: true } }) })).toEqual(['n2']);
  });

  test('by none if it is outside the pool, or of another class', () => {
    const services = [service('a', { ingress: ['192.0.2.1'] }), service('b', { ingress: [B], isOurs: false })];
    expect(hostsOf({ services })).toEqual([]);
  });
});

test('in a large cluster eight Nodes run it, hear each other, and each sends to fewer than sixteen', () => {
  const first = everywhere({ holders: nodes(100) });
  const cordoned = Object.fromEntries(first.map(({ host }) => [host, { isCordoned: true }]));
  const second = everywhere({ holders: nodes(100, cordoned) });
  expect(new Set(second.map(({ priority }) => priority)).size).toBe(8);
  for (const { source, peers } of second)
    expect([source, ...peers].sort()).toEqual([...first, ...second].map((each) => each.source).sort());
});

test('the order of Nodes is that of every release, and addresses are spread over them', () => {
  const services = Array.from({ length: 100 }, (_, index) =>
    service(`s${index}`, { ingress: [`192.0.2.${128 + index}`] }),
  );
  const firsts = everywhere({ services, holders: nodes(4) }).filter(({ priority }) => priority === 250);
  expect(nodes(4).map(({ name }) => firsts.filter(({ host }) => host === name).length)).toMatchInlineSnapshot(`
    [
      30,
      33,
      21,
      16,
    ]
  `);
});

test("a change to one Service leaves the others' instances as they are", () => {
  const withOther = everywhere({ services: [WEB, service('a', { ingress: [B] })] });
  expect(withOther.filter(({ address }) => address === A)).toEqual(everywhere({}));
});

test("the router ID is the ledger's, or else follows from the address, and is never the API's", () => {
  const [{ routerId }] = everywhere({});
  expect(everywhere({}, routerId).map((each) => each.routerId)).toEqual([255, 255, 255]);
  expect(everywhere({ claims: { [A]: { uid: 'web', slot: 7, writtenAt: '' } } })[0].routerId).toBe(7);
  expect(everywhere({ claims: { [B]: { uid: 'a', slot: routerId, writtenAt: '' } } })[0].routerId).toBe(routerId + 1);
});

describe("keepalived's file", () => {
  const addresses = [
    { address: '192.0.2.1', prefix: 24, device: 'eth0' },
    { address: '2001:db8::1', prefix: 64, device: 'bond0.6' },
  ];

  test("has each address on the interface of the Node's own of that family", async () => {
    const holders = nodes(2, { n2: { ips: ['192.0.2.2'] } });
    const own = everywhere({ services: [service('web', { ingress: [A, SIX] })], holders }).filter(
      ({ host }) => host === 'n1',
    );
    await expect(keepalivedConfig(own, addresses)).toMatchFileSnapshot('golden/instances.conf');
  });

  test('is not made for an interface that is missing, or whose name keepalived would misread', () => {
    const own = everywhere({}).slice(0, 1);
    expect(() => keepalivedConfig(own, [])).toThrow('192.0.2.1');
    expect(() => keepalivedConfig(own, [{ ...addresses[0], device: 'a#b' }])).toThrow('a#b');
  });

  test.each(['192.0.2.2\n}', '192.0.2.2 dev lo', 'fe80::1%eth0', '::ffff:192.0.2.2', '192.0.2.2/8', '$HOME', ''])(
    'never gets the text %j from the API',
    (text) => {
      expect(readAddress(text)).toBeUndefined();
      const node = { metadata: { name: 'n1' }, status: { addresses: [{ type: 'InternalIP', address: text }] } };
      expect(holderOf(node as ApiNode, undefined)?.ips).toEqual([]);
      expect(hostsOf({ services: [service('web', { ingress: [text] })] })).toEqual([]);
    },
  );
});

test('a Node is available if it is Ready and not excluded, and counts only in its group', () => {
  const node = (labels: object, status = 'True') =>
    ({ metadata: { name: 'n1', labels }, status: { conditions: [{ type: 'Ready', status }] } }) as ApiNode;
  const excluded = { 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
  expect([node({}), node({}, 'Unknown'), node(excluded)].map((each) => holderOf(each, undefined)?.isAvailable)).toEqual(
    [true, false, false],
  );
  expect([node({ type: 'edge' }), node({})].map((each) => holderOf(each, 'edge')?.name)).toEqual(['n1', undefined]);
});

test('an endpoint counts unless it says that it is not ready', () => {
  const slice = {
    metadata: { namespace: 'default', labels: { 'kubernetes.io/service-name': 'web' } },
    addressType: 'IPv4',
    endpoints: [
      { nodeName: 'n2' },
      { nodeName: 'n1', conditions: { ready: true } },
      { nodeName: 'n3', conditions: { ready: false } },
      {},
    ],
  };
  expect(endpointsOf(slice as unknown as ApiEndpointSlice)).toEqual({
    service: 'default/web',
    family: 4,
    nodes: ['n1', 'n2'],
  });
});

test("a speaker asks the API only for its group's Nodes", () => {
  expect([undefined, 'edge'].map((group) => decodeURIComponent(holdersPath(group)))).toEqual([
    '/api/v1/nodes',
    `/api/v1/nodes?labelSelector=${GROUP_LABEL}=edge`,
  ]);
});
