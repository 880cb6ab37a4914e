import { describe, expect, test } from 'vitest';
import { plainOf } from '../../../src/import/core/data.ts';
import { Budget } from '../../../src/import/core/limits.ts';
import { Report } from '../../../src/import/core/report.ts';
import { documentOf } from '../../../src/import/deckhand/documents.ts';
import { Renderer } from '../../../src/import/deckhand/render.ts';
import { readYaml } from '../../../src/import/read/yaml.ts';
import { problem, transcriptOf } from '../site/wording.ts';
import { CORE_LABELS, document, POLICY, PROMENADE } from './fixtures.ts';
import { imported, refusal } from './helpers.ts';

describe('promenade', () => {
  const genesis = document('promenade/Genesis', 'g', {
    hostname: 'n0',
    ip: '10.9.2.10',
    labels: { dynamic: CORE_LABELS },
  });

  test('a layered site carries over', async () => {
    const { site, hosts, roles, names, said } = await imported('promenade', PROMENADE);
    expect(roles).toEqual({ alpha: 'control-plane etcd worker', beta: 'worker' });
    expect(hosts.alpha).toMatchObject({
      ip: '192.0.2.11',
      externalIp: '203.0.113.11',
      labels: { 'kubernetes-etcd': 'enabled' },
    });
    expect(hosts.beta).toMatchObject({
      domain: 'rack2.test',
      joinAddresses: ['192.0.2.11'],
      staticLabels: { disk: 'ssd' },
      labels: { 'ceph-osd': 'enabled', 'node-role.kubernetes.io/edge': '' },
    });
    expect(site).toMatchObject({
      versions: { kubernetes: '1.33.2' },
      network: { pods: '10.81.0.0/16', services: '10.80.0.0/16' },
      api: { port: 7443 },
      dns: { domain: 'ship.test', upstreams: ['192.0.2.53'] },
      etcd: { heartbeatMs: 200, electionMs: 2000 },
      names: { domain: 'local', entries: [{ ip: '192.0.2.1', names: ['depot', 'depot.ship.test'] }] },
      nodes: { edits: [{ key: 'maxPods' }, { key: 'serializeImagePulls', value: 'false' }] },
    });
    expect(names).toEqual(['BETA_IP']);
    for (const part of [
      'KubernetesNetwork.ntp',
      'Kubelet.arguments --network-plugin',
      'deckhand/Passphrase/v1',
      'KubernetesNode.join_ip:',
    ])
      expect(said).toContain(`dropped ${part}`);
  });

  test('Genesis and its KubernetesNode are one host, also while its name is a variable', async () => {
    const data = { hostname: '${FIRST}', ip: '${FIRST_IP}' };
    const text =
      document('promenade/Genesis', 'g', { ...data, labels: { dynamic: CORE_LABELS } }) +
      document('promenade/KubernetesNode', '${FIRST}', { ...data, labels: { dynamic: ['more=yes'] } });
    const { hosts } = await imported('promenade', { 'a.yaml': text }, { FIRST: 'one' });
    expect(Object.keys(hosts)).toEqual(['one']);
    expect(Object.keys(hosts.one.labels)).toHaveLength(3);
  });

  test('hosts that only the catalog knows are taken from it', async () => {
    const node = (name: string) => ({
      common_name: `system:node:${name}`,
      hosts: [name, `10.9.1.1${name[1]}`, `10.9.2.1${name[1]}`],
    });
    const catalog = document('promenade/PKICatalog', 'c', {
      certificate_authorities: {
        kubernetes: {
          certificates: [
            { document_name: 'apiserver', hosts: ['localhost', 'api.test'] },
            ...['n0', 'n1', 'n2', 'n3'].map(node),
          ],
        },
        'kubernetes-etcd': { certificates: ['n1', 'n2'].map(node) },
      },
    });
    const { roles, hosts, site } = await imported('promenade', { 'a.yaml': genesis + catalog });
    expect(roles).toMatchObject({ n1: 'control-plane etcd worker', n3: 'worker' });
    expect([hosts.n3.ip, site.api.extraNames]).toEqual(['10.9.2.13', ['api.test']]);
  });

  test("Drydock's nodes have their profile's labels, and the address that the boot action names", async () => {
    const addressing = [
      { network: 'near', address: '10.9.2.11' },
      { network: 'pods', address: '10.7.0.11' },
    ];
    const text = [
      genesis,
      document('drydock/BaremetalNode', 'n1', {
        addressing,
        host_profile: 'small',
        metadata: { owner_data: { a: 'own' } },
      }),
      document('drydock/HostProfile', 'small', { metadata: { owner_data: { a: 'profile', b: 'profile' } } }),
      document('drydock/BootAction', 'join', { assets: [{ location: 'x?hostname=h&ip={{ node.network.pods.ip }}' }] }),
    ];
    const { hosts } = await imported('promenade', { 'a.yaml': text.join('') });
    expect(hosts.n1).toMatchObject({ ip: '10.7.0.11', labels: { a: 'own', b: 'profile' }, roles: ['worker'] });
  });

  const INCOMPLETE = [
    [POLICY, problem('.', 'Genesis', 'KubernetesNode')],
    [
      genesis + document('promenade/Genesis', 'other', {}),
      problem('a.yaml:6:1', 'promenade/Genesis/v1', '"g"', '"other"'),
    ],
    [document('promenade/KubernetesNode', 'n', { ip: '192.0.2.1' }), problem('.', 'control plane')],
  ];

  test.for(INCOMPLETE)('%#: a site that is not whole is refused', async ([text, cause]) => {
    expect(await refusal('promenade', { 'a.yaml': text })).toEqual(cause);
  });

  test('the wording of each refusal is as reviewed', async () => {
    const transcript = await transcriptOf(INCOMPLETE, async ([text]) => [
      text
        .match(/\w+\/\w+(?=\/v1)/g)
        .filter((kind) => !kind.startsWith('metadata'))
        .join(', '),
      await refusal('promenade', { 'a.yaml': text }),
    ]);
    await expect(transcript).toMatchFileSnapshot('golden/promenade-refusals.txt');
  });
});

describe("Deckhand's rules", () => {
  function rendered(...texts: string[]) {
    const reading = { budget: new Budget(), report: new Report() };
    const renderer = new Renderer(readYaml('a.yaml', POLICY + texts.join(''), reading).map(documentOf), reading);
    return Object.fromEntries(renderer.concrete.slice(1).map((each) => [each.name, plainOf(renderer.render(each))]));
  }
  function refusalOf(texts: readonly string[]) {
    try {
      rendered(...texts);
    } catch (error) {
      if (error.code === 'invalid-import') return error.message;
      throw error;
    }
    throw new Error('it was rendered');
  }
  const LABELS = { labels: { a: 'b' } };
  const parent = (data: unknown, layering = {}, name = 'parent') =>
    document('x/Y', name, data, LABELS, { layer: 'global', abstract: true, ...layering });
  const child = (data: unknown, actions: string[], metadata = {}, name = 'child') =>
    document('x/Y', name, data, metadata, {
      parentSelector: { a: 'b' },
      actions: actions.map((action) => ({ method: action.split(' ')[0], path: action.split(' ')[1] })),
    });
  const taking = (name: string, data: unknown, src: object, dest: object) =>
    document('x/Y', name, data, {
      substitutions: [{ src: { schema: 'x/Y/v1', name: 'source', path: '.v', ...src }, dest }],
    });
  const source = (v: unknown) => document('x/Y', 'source', { v });

  test.for([
    [['merge .'], { a: { x: 9, y: 2, l: [3] }, b: 1, database: 1, c: 5 }],
    [['merge .a'], { a: { x: 9, y: 2, l: [3] }, b: 1, database: 1 }],
    [['replace a'], { a: { x: 9, l: [3] }, b: 1, database: 1 }],
    [['replace .data.a.l[0]'], { a: { x: 1, y: 2, l: [3, 2] }, b: 1, database: 1 }],
    [['delete .database', 'delete .a.l[0]'], { a: { x: 1, y: 2, l: [2] }, b: 1 }],
    [['delete .', 'merge .c'], { c: 5 }],
  ] as const)('%j', ([actions, expected]) => {
    const inherited = parent({ a: { x: 1, y: 2, l: [1, 2] }, b: 1, database: 1 });
    expect(rendered(inherited, child({ a: { x: 9, l: [3] }, c: 5 }, [...actions]))).toEqual({ child: expected });
  });

  test('the nearest layer gives the parent, and a child without one keeps its data', () => {
    const near = parent({ from: 'type' }, { layer: 'type' }, 'near');
    expect(rendered(parent({ from: 'global' }), near, child({ c: 1 }, ['merge .']))).toEqual({
      child: { from: 'type', c: 1 },
    });
    expect(rendered(child({ c: 1, d: 2 }, ['merge .c']))).toEqual({ child: { c: 1, d: 2 } });
  });

  test("a replacement takes its parent's place for other children and for substitutions", () => {
    const documents = rendered(
      parent({ v: 'old', kept: 1 }, { abstract: false }, 'source'),
      child({ v: 'new' }, ['merge .'], { replacement: true }, 'source'),
      child({ own: 1 }, ['merge .']),
      taking('taker', {}, {}, { path: '.got' }),
    );
    expect(documents).toEqual({
      source: { v: 'new', kept: 1 },
      child: { v: 'new', kept: 1, own: 1 },
      taker: { got: 'new' },
    });
  });

  test.for([
    [{}, {}, [{ path: '.a.b[1].c' }, { path: ".d['e.f']" }], { a: { b: [{}, { c: 'v1.2' }] }, d: { 'e.f': 'v1.2' } }],
    [{ a: 'X-X' }, {}, { path: '.a', pattern: 'X' }, { a: 'v1.2-v1.2' }],
    [{ a: 'none' }, {}, { path: '.a', pattern: 'X' }, { a: 'none' }],
    [{}, { pattern: '^v(\\d)', match_group: 1 }, { path: '.a' }, { a: '1' }],
    [{}, { pattern: 'absent' }, { path: '.a' }, { a: 'v1.2' }],
    [{ a: ['X', ['X']] }, {}, { path: '.a', pattern: 'X', recurse: { depth: 1 } }, { a: ['v1.2', ['X']] }],
    [{ a: ['X', ['X']] }, {}, { path: '.', pattern: 'X', recurse: { depth: -1 } }, { a: ['v1.2', ['v1.2']] }],
    [{ a: 1 }, { name: 'missing' }, { path: '.a' }, { a: 1 }],
  ])('a substitution into %j with %j and %j', ([data, src, dest, expected]) => {
    expect(rendered(taking('taker', data, src, dest), source('v1.2')).taker).toEqual(expected);
  });

  test('an abstract document is no source, and a child inherits what its parent took', () => {
    expect(rendered(parent({ v: 1 }, {}, 'source'), taking('taker', {}, {}, { path: '.a' }))).toEqual({ taker: {} });
    const substitutions = [
      { src: { schema: 'x/Y/v1', name: 'source', path: '.v' }, dest: [{ path: '.a' }, { path: '.b' }] },
    ];
    const above = document('x/Y', 'parent', {}, { ...LABELS, substitutions }, { layer: 'global' });
    expect(rendered(above, child({ b: 'own' }, ['merge .']), source(7)).child).toEqual({ a: 7, b: 'own' });
  });

  const BROKEN = [
    [
      [parent({}), parent({}, {}, 'twin'), child({}, ['merge .'])],
      problem('a.yaml:14:1', 'parentSelector', 'x/Y/v1', '"child"', 'layer', 'a.yaml:6', 'a.yaml:10'),
    ],
    [
      [parent({}, { layer: 'site' }), child({}, ['merge .'])],
      problem('a.yaml:10:1', 'parentSelector', 'x/Y/v1', '"child"', 'a.yaml:6', 'layer'),
    ],
    [
      [document('x/Z', 'z', {}, LABELS, { layer: 'global' }), child({}, ['merge .'])],
      problem('a.yaml:10:1', 'parentSelector', 'x/Y/v1', '"child"', 'schema', 'a.yaml:6'),
    ],
    [[parent({}, { layer: 'moon' })], problem('a.yaml:6:1', '"moon"', 'layerOrder', 'a.yaml:2')],
    [[parent({}), child({}, [])], problem('a.yaml:10:1', 'x/Y/v1', '"child"', 'parentSelector', 'actions')],
    [
      [parent({}), child({ a: null }, ['merge .a'])],
      problem('a.yaml:11:102', 'x/Y/v1', '"child"', 'merge', '".a"', 'own'),
    ],
    [
      [parent({}), child({}, ['delete .a'])],
      problem('a.yaml:11:102', 'x/Y/v1', '"child"', 'delete', '".a"', 'inherited'),
    ],
    [[parent({}), child({}, ['mix .'])], problem('a.yaml:11:102', '"mix"', 'layering')],
    [[parent({}), child({}, ['merge .a[*]'])], problem('a.yaml:11:120', '".a[*]"')],
    [
      [parent({}), child({}, ['merge .'], { replacement: true })],
      problem('a.yaml:10:1', 'x/Y/v1', '"child"', 'replacement', 'parent'),
    ],
    [[parent({}, {}, 'source'), source(1)], problem('a.yaml:10:1', 'x/Y/v1', '"source"', 'a.yaml:6')],
    [[taking('taker', { a: 1 }, {}, { path: '.a', pattern: 'X' }), source(1)], problem('a.yaml:7:137', 'pattern')],
    [
      [taking('taker', { a: 'x' }, {}, { path: '.a', pattern: '(' }), source(1)],
      problem('a.yaml:7:157', 'pattern', 'regular expression'),
    ],
    [
      [taking('source', {}, { name: 'taker' }, { path: '.a' }), taking('taker', {}, {}, { path: '.a' })],
      problem('a.yaml:6:1', 'cycle', 'x/Y/v1', '"source"', '"taker"'),
    ],
  ] as const;

  test.for(BROKEN)('%#: a broken design is refused', ([texts, cause]) => {
    expect(refusalOf(texts)).toEqual(cause);
  });

  test('the wording of each refusal is as reviewed', async () => {
    const transcript = await transcriptOf(BROKEN, async (each) => [`case ${BROKEN.indexOf(each)}`, refusalOf(each[0])]);
    await expect(transcript).toMatchFileSnapshot('golden/deckhand-refusals.txt');
  });
});
