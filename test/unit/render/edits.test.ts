import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyEdits, type Edited } from '../../../src/render/edits/apply.ts';
import { KUBELET_FIELDS } from '../../../src/render/edits/fields.ts';
import type { Edit } from '../../../src/schema/node-schema.ts';
import { naming, transcriptOf } from '../site/wording.ts';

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
const said = ({ diagnostics }: Edited): string[] =>
  diagnostics.map(([index, { message, fix }]) => `${index}: ${message}. ${fix}`);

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
    expect(run([edit])).toStrictEqual({ config: expected, diagnostics: [] });
  });

  test('each sees the result of those before it, except the invalid ones', () => {
    const { config, diagnostics } = run([
      append('reservedMemory', { numaNode: '0', limits: { memory: '1Gi' } }),
      append('reservedMemory', { numaNode: 'one' }),
      set('reservedMemory[-1].limits.hugepages-2Mi', '4Mi'),
      append('reservedMemory', { numaNode: '1', limits: { memory: '1Gi' } }),
      update('reservedMemory', { numaNode: '2' }, { current: { limits: { memory: '1Gi' }, numanode: '01' } }),
    ]);
    expect(diagnostics.map(([index]) => index)).toEqual([1]);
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

  const SKIPPED: [Edit, unknown][] = [
    ...MALFORMED.map((key): [Edit, unknown] => [set(key, '1'), naming(`"${key}"`, 'clusterDNS[0]')]),
    ...OWNED_KEYS.flatMap((key) => [set(key, {}), absent(key)]).map((edit): [Edit, unknown] => [
      edit,
      naming('garboard', edit.key.replace('PORT', 'port').split(/[.[]/)[0]),
    ]),
    [update('authentication', { Webhook: { Enabled: 'false' } }), naming('authentication.webhook.enabled')],
    [append('registerWithTaints', { key: 'a' }), naming('registerWithTaints', 'taints')],
    [set('clusterDomain', 'a'), naming('clusterDomain', 'CoreDNS', 'dns.domain')],
    [set('maxPod', '1'), naming('"maxPod"', 'maxPods')],
    [absent('max-pods'), naming('"max-pods"', 'maxPods')],
    [set('logging', { verbosty: '1' }), naming('"verbosty"', 'logging', 'verbosity')],
    [set('evictionHard.memory.availble', '1Gi'), naming('"memory.availble"', 'evictionHard', 'memory.available')],
    [set('kubeReserved.disks', '1'), naming('"disks"', 'kubeReserved', 'cpu, memory')],
    [set('kubeletArguments.max-pods', ['40']), naming('"kubeletArguments"', 'components.kubelet.args')],
    [set('__proto__.polluted', '1'), naming('"__proto__"')],
    [set('constructor.prototype.polluted', '1'), naming('"constructor"')],
    [set('cpuManagerPolicyOptions.__proto__', '1'), naming('"__proto__"', 'key', 'cpuManagerPolicyOptions')],
    [
      update('featureGates', JSON.parse('{"__proto__": {"polluted": "1"}}')),
      naming('"__proto__"', 'key', 'featureGates'),
    ],
    [set('clusterDNS.0', A), naming('list', '"0"', 'clusterDNS[0]')],
    [set('maxPods.a', '1'), naming('maxPods', 'single', '"a"')],
    [set('evictionHard[0]', '1'), naming('evictionHard', 'map', 'list')],
    [set('clusterDNS[2]', C), naming('index', '2', 'range', 'clusterDNS', '2 items')],
    [set('clusterDNS[-3]', C), naming('index', '-3', 'range', 'clusterDNS', '2')],
    [set('reservedMemory[0].numaNode', '0'), naming('index', '0', 'range', 'reservedMemory', 'empty')],
    [update('clusterDNS', C, { index: 2 }), naming('index', '2', 'range', 'clusterDNS')],
    [update('clusterDNS', A, { current: C }), naming('clusterDNS', 'current')],
    [update('clusterDNS', A, { current: 'x' }), naming('current', 'clusterDNS[0]', '"x"')],
    [update('clusterDNS', C, { current: A, index: 0 }), naming('index', 'current')],
    [set('clusterDNS', [C], { index: 0 }), naming('index', 'list')],
    [absent('clusterDNS', { current: A }), naming('current', 'list')],
    [update('logging', {}, { index: 0 }), naming('index', 'update', 'list')],
    [append('maxPods', '1'), naming('append', 'maxPods', 'single')],
    [append('evictionHard', {}), naming('append', 'evictionHard', 'map')],
    [update('maxPods', '1'), naming('update', 'maxPods', 'single')],
    [set('maxPods'), naming('maxPods', 'state: absent')],
    [append('clusterDNS', null), naming('clusterDNS[2]', 'state: absent')],
    [set('logging', { format: null }), naming('logging.format', 'state: absent')],
    [absent('maxPods', { value: '1' }), naming('absent', 'value')],
    [absent('clusterDNS', { action: 'append' }), naming('absent', 'action', 'append')],
    [set('clusterDNS', A), naming('clusterDNS', 'list')],
    [append('clusterDNS', [C]), naming('clusterDNS[2]', 'single')],
    [set('evictionHard', 'memory.available<1Gi'), naming('evictionHard', 'map')],
    [set('logging', { format: 'json', Format: 'text' }), naming('logging.format', 'twice')],
    [set('maxPods', '1.5'), naming('maxPods', '"1.5"', 'whole number')],
    [set('maxPods', '2147483648'), naming('maxPods', '"2147483648"', '2147483647')],
    [set('maxPods', '0'), naming('zero', 'maxPods')],
    [set('imageMinimumGCAge', '0s'), naming('zero', 'imageMinimumGCAge')],
    [set('memoryThrottlingFactor', '0'), naming('memoryThrottlingFactor', '"0"', '0')],
    [set('failSwapOn', '1'), naming('failSwapOn', '"1"', 'true', 'false')],
    [set('runOnce', 'true'), naming('runOnce', '"true"', 'false')],
    [set('syncFrequency', '60'), naming('syncFrequency', '"60"', 'duration')],
    [set('imageMaximumGCAge', '7d'), naming('imageMaximumGCAge', '"7d"', 'duration')],
    [set('containerLogMonitorInterval', '2999ms'), naming('containerLogMonitorInterval', '"2999ms"', '3s')],
    [set('shutdownGracePeriod', '500ms'), naming('shutdownGracePeriod', '"500ms"', '1s')],
    [set('containerLogMaxSize', '10MB'), naming('containerLogMaxSize', '"10MB"', 'quantity')],
    [set('kubeReserved.memory', '500m'), naming('kubeReserved.memory', '"500m"', 'quantity')],
    [set('evictionHard.memory.available', '0'), naming('evictionHard.memory.available', '"0"', '0%')],
    [set('evictionHard.nodefs.available', '101%'), naming('evictionHard.nodefs.available', '"101%"', 'percentage')],
    [set('hairpinMode', 'hairpin-vet'), naming('hairpinMode', '"hairpin-vet"', 'hairpin-veth')],
    [set('clusterDNS[0]', '10.96.10'), naming('clusterDNS[0]', '"10.96.10"', 'address')],
    [set('reservedSystemCPUs', '3-1'), naming('reservedSystemCPUs', '"3-1"', 'list')],
    [set('podLogsDir', '/var/../logs'), naming('podLogsDir', '"/var/../logs"', 'absolute')],
    [set('providerID', 'a\nb'), naming('providerID', '"a�b"', 'line')],
    [set('userNamespaces.idsPerPod', '100000'), naming('userNamespaces.idsPerPod', '"100000"', '65536')],
  ];

  test.each(SKIPPED)('%j', (edit, cause) => {
    const result = run([edit]);
    expect(said(result)).toEqual([cause]);
    expect(result.config).toStrictEqual(BASE);
    expect({}).not.toHaveProperty('polluted');
  });

  test('the wording of each problem is as reviewed', async () => {
    const transcript = await transcriptOf(SKIPPED, async ([edit]) => [
      JSON.stringify(edit),
      said(run([edit])).join('\n'),
    ]);
    await expect(transcript).toMatchFileSnapshot('../site/golden/edits.txt');
  });
});

test.each<[Edit, string, string]>([
  [set('mergeDefaultEvictionSettings', 'true'), '1.32.3', '1.33.0'],
  [append('tlsCurvePreferences', '29'), '1.35.1', '1.36.0'],
  [absent('defaultPodSysctls.net.ipv4.ip_forward'), '1.36.1', '1.37.0-rc.1'],
  [set('crashLoopBackOff.maxContainerRestartPeriod', '30s'), '1.34.3', '1.35.0'],
])('%j is refused in %s and accepted in %s', (edit, before, after) => {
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
    expect(alone.diagnostics.map(([index]) => index)).toEqual([1]);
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
        diagnostics: [[1, expect.anything()]],
      });
    }
  });

  test('no edit is blamed for a conflict that was there before', () => {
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
    const { config, diagnostics } = run(edits, version);
    expect(config).toMatchObject(OWNED);
    const good = edits.filter((_, index) => !diagnostics.some(([skipped]) => skipped === index));
    expect(good).toHaveLength(edits.length - diagnostics.length);
    expect(run(good, version)).toEqual({ config, diagnostics: [] });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
