import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyEdits, type Edited } from '../../../src/render/edits/apply.ts';
import { KUBELET_FIELDS } from '../../../src/render/edits/fields.ts';
import type { Edit } from '../../../src/schema/node-schema.ts';

function frozen<Value>(value: Value): Value {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

const [A, B, C] = ['10.96.0.10', '10.96.0.11', '169.254.20.10'];
const AUTHENTICATION = { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile: '/ca.crt' } };
const OWNED = { kind: 'KubeletConfiguration', authorization: { mode: 'Webhook' }, authentication: AUTHENTICATION };
const BASE = frozen({ ...OWNED, clusterDNS: [A, B], failSwapOn: false });
const HARD = {
  'memory.available': '100Mi',
  'nodefs.available': '10%',
  'nodefs.inodesFree': '5%',
  'imagefs.available': '15%',
  'imagefs.inodesFree': '5%',
};

const set = (key: string, value?: unknown, more?: Partial<Edit>): Edit => ({
  key,
  value,
  action: 'set',
  state: 'present',
  ...more,
});
const append = (key: string, value: unknown): Edit => set(key, value, { action: 'append' });
const update = (key: string, value: unknown, more?: Partial<Edit>): Edit =>
  set(key, value, { action: 'update', ...more });
const absent = (key: string, more?: Partial<Edit>): Edit => set(key, undefined, { state: 'absent', ...more });

const run = (edits: Edit[], version = '1.34.3'): Edited => applyEdits(BASE, frozen(edits), version);
const said = ({ problems }: Edited): string[] =>
  problems.map(({ index, message, fix }) => `${index}: ${message}. ${fix}`);

describe('edits that apply', () => {
  test.each<[Edit, object]>([
    [set('maxPods', '200'), { maxPods: 200 }],
    [set('MAXPODS', 200), { maxPods: 200 }],
    [set('oomScoreAdj', '-500'), { oomScoreAdj: -500 }],
    [set('podPidsLimit', '4294967296'), { podPidsLimit: 2 ** 32 }],
    [set('registryPullQPS', '0'), { registryPullQPS: 0 }],
    [set('memoryThrottlingFactor', '.80'), { memoryThrottlingFactor: 0.8 }],
    [set('failSwapOn', 'Yes'), { failSwapOn: true }],
    [set('providerID', '0644'), { providerID: '0644' }],
    [set('providerID', true), { providerID: 'true' }],
    [set('resolvConf', ''), { resolvConf: '' }],
    [set('syncFrequency', '1m30.5s'), { syncFrequency: '1m30.5s' }],
    [set('shutdownGracePeriod', 0), { shutdownGracePeriod: '0' }],
    [set('memorySwap.swapbehavior', 'limitedswap'), { memorySwap: { swapBehavior: 'LimitedSwap' } }],
    [set('kubeReserved', { CPU: 1, pid: '1000' }), { kubeReserved: { cpu: '1', pid: '1000' } }],
    [set('featureGates.MemoryQoS', 'true'), { featureGates: { MemoryQoS: true } }],
    [append('staticPodURLHeader.toString', '1'), { staticPodURLHeader: { toString: ['1'] } }],
    [set('clusterDNS', [C]), { clusterDNS: [C] }],
    [set('clusterDNS[0]', C), { clusterDNS: [C, B] }],
    [set('clusterDNS.[1]', 'fd00::a'), { clusterDNS: [A, 'fd00::a'] }],
    [set('clusterDNS[-1]', C), { clusterDNS: [A, C] }],
    [append('clusterDNS', C), { clusterDNS: [A, B, C] }],
    [append('allowedUnsafeSysctls', 'net.*'), { allowedUnsafeSysctls: ['net.*'] }],
    [update('clusterDNS', C), { clusterDNS: [A, B, C] }],
    [update('clusterDNS', B), {}],
    [update('clusterDNS', C, { index: 0 }), { clusterDNS: [C, B] }],
    [update('clusterDNS', C, { index: -1 }), { clusterDNS: [A, C] }],
    [update('clusterDNS', C, { current: B }), { clusterDNS: [A, C] }],
    [update('logging', { Verbosity: '4' }), { logging: { verbosity: 4 } }],
    [absent('clusterDNS[-2]'), { clusterDNS: [B] }],
    [absent('failSwapOn'), { failSwapOn: undefined }],
    [absent('clusterDNS[2]'), {}],
    [absent('logging.vmodule[0].verbosity'), {}],
    [absent('evictionHard'), {}],
    [set('evictionHard.memory.available', '1Gi'), { evictionHard: { ...HARD, 'memory.available': '1Gi' } }],
    [absent('evictionHard.nodefs\\.inodesFree'), { evictionHard: { ...HARD, 'nodefs.inodesFree': undefined } }],
    [update('evictionHard', { 'PID.available': '5%' }), { evictionHard: { ...HARD, 'pid.available': '5%' } }],
    [set('evictionHard', { 'memory.available': '0%' }), { evictionHard: { 'memory.available': '0%' } }],
    [absent('enforceNodeAllocatable[0]'), { enforceNodeAllocatable: [] }],
    [
      set('authorization.webhook', { cacheAuthorizedTTL: '1m' }),
      { authorization: { mode: 'Webhook', webhook: { cacheAuthorizedTTL: '1m' } } },
    ],
    ...[set('authentication.webhook.cacheTTL', '1m'), update('authentication', { webhook: { cachettl: '1m' } })].map(
      (edit): [Edit, object] => [
        edit,
        { authentication: { ...AUTHENTICATION, webhook: { enabled: true, cacheTTL: '1m' } } },
      ],
    ),
  ])('%j', (edit, changes) => {
    const expected: unknown = JSON.parse(JSON.stringify({ ...BASE, ...changes }));
    expect(run([edit])).toStrictEqual({ config: expected, problems: [] });
  });

  test('each sees the result of those before it, less the bad ones', () => {
    const { config, problems } = run([
      append('reservedMemory', { numaNode: '0', limits: { memory: '1Gi' } }),
      append('reservedMemory', { numaNode: 'one' }),
      set('reservedMemory[-1].limits.hugepages-2Mi', '4Mi'),
      append('reservedMemory', { numaNode: '1', limits: { memory: '1Gi' } }),
      update('reservedMemory', { numaNode: '2' }, { current: { limits: { memory: '1Gi' }, numanode: '01' } }),
    ]);
    expect(problems.map(({ index }) => index)).toEqual([1]);
    expect(config.reservedMemory).toEqual([
      { numaNode: 0, limits: { memory: '1Gi', 'hugepages-2Mi': '4Mi' } },
      { numaNode: 2 },
    ]);
  });

  test('defaults fill only a field that is missing', () => {
    const { config } = run([
      set('evictionHard', {}),
      set('evictionHard.pid.available', '5%'),
      append('enforceNodeAllocatable', 'kube-reserved'),
      set('kubeReservedCgroup', '/kube.slice'),
    ]);
    expect(config.evictionHard).toEqual({ 'pid.available': '5%' });
    expect(config.enforceNodeAllocatable).toEqual(['pods', 'kube-reserved']);
  });
});

describe('an edit that is skipped', () => {
  const MALFORMED = ['', '.a', 'a.', 'a..b', 'a[', 'a[]', 'a[x]', 'a[-0]', 'a[0]b', '[0]', 'a]', 'a b', 'a\\b', 'a\\'];
  const OWNED_KEYS =
    `apiVersion kind authentication.anonymous.enabled authentication.webhook.enabled authentication.x509
    authorization.mode tlsCertFile tlsPrivateKeyFile serverTLSBootstrap rotateCertificates PORT healthzPort podCIDR
    healthzBindAddress containerRuntimeEndpoint cgroupDriver registerNode registerWithTaints[0].key clusterDomain
    authentication authentication.webhook authorization`.split(/\s+/);

  test.each<[Edit, string]>([
    ...MALFORMED.map((key): [Edit, string] => [set(key, '1'), 'is malformed']),
    ...OWNED_KEYS.flatMap((key) => [set(key, {}), absent(key)]).map((edit): [Edit, string] => [edit, 'garboard owns']),
    [update('authentication', { Webhook: { Enabled: 'false' } }), 'garboard owns authentication.webhook.enabled'],
    [append('registerWithTaints', { key: 'a' }), 'set taints.'],
    [set('clusterDomain', 'a'), 'set dns.domain.'],
    [set('maxPod', '1'), 'no field "maxPod". Did you mean maxPods?'],
    [absent('max-pods'), 'Did you mean maxPods?'],
    [set('logging', { verbosty: '1' }), 'no field "verbosty" in logging. Did you mean verbosity?'],
    [set('evictionHard.memory.availble', '1Gi'), 'Did you mean memory.available?'],
    [set('kubeReserved.disks', '1'), 'Use one of cpu, memory'],
    [set('kubeletArguments.max-pods', ['40']), 'components.kubelet.args'],
    [set('__proto__.polluted', '1'), 'no field'],
    [set('constructor.prototype.polluted', '1'), 'no field'],
    [set('cpuManagerPolicyOptions.__proto__', '1'), 'cannot be a key'],
    [update('featureGates', JSON.parse('{"__proto__": {"polluted": "1"}}')), 'cannot be a key'],
    [set('clusterDNS.0', A), 'Name an item as in clusterDNS[0].'],
    [set('maxPods.a', '1'), 'is a single value'],
    [set('evictionHard[0]', '1'), 'not a list'],
    [set('clusterDNS[2]', C), 'out of range: clusterDNS has 2 items'],
    [set('clusterDNS[-3]', C), 'out of range'],
    [set('reservedMemory[0].numaNode', '0'), 'reservedMemory is empty'],
    [update('clusterDNS', C, { index: 2 }), 'out of range'],
    [update('clusterDNS', A, { current: C }), 'no item of clusterDNS equals current'],
    [update('clusterDNS', A, { current: 'x' }), 'in current,'],
    [update('clusterDNS', C, { current: A, index: 0 }), 'both choose'],
    [set('clusterDNS', [C], { index: 0 }), 'index has a meaning only'],
    [absent('clusterDNS', { current: A }), 'current has a meaning only'],
    [update('logging', {}, { index: 0 }), 'index has a meaning only'],
    [append('maxPods', '1'), 'cannot append'],
    [append('evictionHard', {}), 'cannot append'],
    [update('maxPods', '1'), 'cannot update'],
    [set('maxPods'), 'has no value'],
    [append('clusterDNS', null), 'has no value'],
    [set('logging', { format: null }), 'logging.format has no value'],
    [absent('maxPods', { value: '1' }), 'takes no value'],
    [absent('clusterDNS', { action: 'append' }), 'does not go with'],
    [set('clusterDNS', A), 'must be a list'],
    [append('clusterDNS', [C]), 'must be a single value'],
    [set('evictionHard', 'memory.available<1Gi'), 'must be a map'],
    [set('logging', { format: 'json', Format: 'text' }), 'twice'],
    [set('maxPods', '1.5'), 'whole number'],
    [set('maxPods', '2147483648'), 'to 2147483647'],
    [set('maxPods', '0'), 'would ignore a zero'],
    [set('imageMinimumGCAge', '0s'), 'would ignore a zero'],
    [set('memoryThrottlingFactor', '0'), 'above 0'],
    [set('failSwapOn', '1'), 'true or false'],
    [set('runOnce', 'true'), 'does not start'],
    [set('syncFrequency', '60'), 'a duration'],
    [set('imageMaximumGCAge', '7d'), 'a duration'],
    [set('containerLogMonitorInterval', '2999ms'), 'from 3s'],
    [set('shutdownGracePeriod', '500ms'), 'from 1s'],
    [set('containerLogMaxSize', '10MB'), 'a quantity'],
    [set('kubeReserved.memory', '500m'), 'a quantity'],
    [set('evictionHard.memory.available', '0'), '0% for none'],
    [set('evictionHard.nodefs.available', '101%'), 'percentage'],
    [set('hairpinMode', 'hairpin-vet'), 'Did you mean hairpin-veth?'],
    [set('clusterDNS[0]', '10.96.10'), 'an IP address'],
    [set('reservedSystemCPUs', '3-1'), 'a list of CPUs'],
    [set('podLogsDir', '/var/../logs'), 'an absolute path'],
    [set('providerID', 'a\nb'), 'one line'],
    [set('userNamespaces.idsPerPod', '100000'), 'a multiple of 65536'],
  ])('%j', (edit, words) => {
    const result = run([edit]);
    expect(said(result)).toEqual([expect.stringContaining(words)]);
    expect(result.config).toStrictEqual(BASE);
    expect({}).not.toHaveProperty('polluted');
  });
});

test.each<[Edit, string, string]>([
  [set('mergeDefaultEvictionSettings', 'true'), '1.32.3', '1.33.0'],
  [append('tlsCurvePreferences', '29'), '1.35.1', '1.36.0'],
  [absent('defaultPodSysctls.net.ipv4.ip_forward'), '1.36.1', '1.37.0-rc.1'],
  [set('crashLoopBackOff.maxContainerRestartPeriod', '30s'), '1.34.3', '1.35.0'],
])('%j is refused in %s and taken in %s', (edit, before, after) => {
  expect(said(run([edit], before))).toHaveLength(1);
  expect(said(run([edit], after))).toEqual([]);
});

describe('fields that depend on each other', () => {
  test.each<[Edit, Edit]>([
    [set('evictionSoft.memory.available', '1Gi'), set('evictionSoftGracePeriod.memory.available', '1m')],
    [set('imageGCHighThresholdPercent', '80'), set('imageGCLowThresholdPercent', '70')],
    [set('imageMaximumGCAge', '90s'), set('imageMinimumGCAge', '1m')],
    [set('shutdownGracePeriodCriticalPods', '10s'), set('shutdownGracePeriod', '30s')],
    [set('cpuManagerPolicy', 'static'), set('systemReserved.cpu', '500m')],
    [set('cpuManagerPolicy', 'static'), set('reservedSystemCPUs', '0-1,4')],
    [set('memoryManagerPolicy', 'Static'), append('reservedMemory', { limits: { memory: '100Mi' } })],
    [append('enforceNodeAllocatable', 'system-reserved'), set('systemReservedCgroup', '/system.slice')],
    [append('enforceNodeAllocatable', 'none'), absent('enforceNodeAllocatable[0]')],
    [set('cgroupsPerQOS', 'false'), set('enforceNodeAllocatable', ['none'])],
    [set('systemCgroups', '/system.slice'), set('cgroupRoot', '/')],
    [set('cpuCFSQuotaPeriod', '10ms'), set('featureGates.CustomCPUCFSQuotaPeriod', 'true')],
    [set('logging.options.json.splitStream', 'true'), set('featureGates.LoggingAlphaOptions', 'true')],
  ])('%j needs %j, which may come later', (edit, partner) => {
    const alone = run([set('maxPods', '9'), edit, set('podsPerCore', '2')]);
    expect(alone.problems.map(({ index }) => index)).toEqual([1]);
    expect(alone.config).toEqual({ ...BASE, maxPods: 9, podsPerCore: 2 });
    expect(said(run([edit, partner]))).toEqual([]);
  });

  test.each<[Edit, Edit]>([
    [set('mergeDefaultEvictionSettings', 'true'), absent('evictionHard.nodefs.available')],
    [set('serializeImagePulls', 'true'), set('maxParallelImagePulls', '2')],
    [set('reservedSystemCPUs', '0'), set('kubeReservedCgroup', '/kube.slice')],
    [set('shutdownGracePeriod', '30s'), append('shutdownGracePeriodByPodPriority', { priority: '0' })],
    [set('logging.format', 'json'), append('logging.vmodule', { filePattern: 'kubelet*' })],
  ])('of %j and %j the later one is skipped', (one, other) => {
    for (const edits of [
      [one, other],
      [other, one],
    ]) {
      expect(run(edits)).toEqual({
        config: run(edits.slice(0, 1)).config,
        problems: [expect.objectContaining({ index: 1 })],
      });
    }
  });

  test('no edit answers for a conflict that was there before', () => {
    expect(said(applyEdits({ systemCgroups: '/a' }, [set('maxPods', '9')], '1.34.3'))).toEqual([]);
  });
});

test('any edits leave their inputs and the owned fields alone, and a skipped one leaves no trace', () => {
  const rich = 'clusterDNS evictionHard evictionSoft enforceNodeAllocatable authentication logging'.split(' ');
  const tails = ['', '', '', '[0]', '[-1]', '.webhook', '.memory.available', '.verbosity', '.__proto__'];
  const field = fc.oneof(fc.constantFrom(...rich), fc.constantFrom(...Object.keys(KUBELET_FIELDS.fields)));
  const key = fc.tuple(field, fc.constantFrom(...tails)).map((parts) => parts.join(''));
  const likely = fc.constantFrom<unknown>('1', 'true', '5s', '1Gi', 'none', A, [A], [], {}, { webhook: {} });
  const value = fc.oneof(likely, fc.anything({ maxDepth: 2, withBigInt: true, withNullPrototype: true }));
  const edit = fc.oneof(
    fc.tuple(fc.constantFrom(set, append, update), key, likely).map(([make, key, value]) => make(key, value)),
    key.map((key) => absent(key)),
    fc.record<Edit, keyof Edit>(
      {
        key: fc.oneof(key, fc.string({ unit: 'binary' })),
        action: fc.constantFrom('set', 'append', 'update'),
        state: fc.constantFrom('present', 'absent'),
        value,
        current: value,
        index: fc.integer({ min: -3, max: 3 }),
      },
      { requiredKeys: ['key', 'action', 'state'] },
    ),
  );
  const version = fc.constantFrom('1.32.3', '1.37.0', 'nonsense');
  const property = fc.property(fc.array(edit, { maxLength: 12 }), version, (edits, version) => {
    // The inputs are frozen, so a write to them would throw.
    const { config, problems } = run(edits, version);
    expect(config).toMatchObject(OWNED);
    const good = edits.filter((_, index) => !problems.some((problem) => problem.index === index));
    expect(good).toHaveLength(edits.length - problems.length);
    expect(run(good, version)).toEqual({ config, problems: [] });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
