import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { UnitName } from '../../../src/cluster/units.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { unitPath } from '../../../src/render/unit-file.ts';
import type { ComponentName } from '../../../src/schema/site.ts';
import { clusterWith, controlPlane } from './fixtures.ts';

/** Reads ExecStart as systemd.service(5) says: words and quotes first, then specifiers, then variables. */
function argumentsOf(unitText: string) {
  const line = /^ExecStart=(.*)$/m.exec(unitText.replaceAll('\\\n', ' '))?.[1] ?? '';
  return (line.match(/(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^ "'\\])+/g) ?? []).map((word) =>
    word
      .replace(/^"(.*)"$|^'(.*)'$/, '$1$2')
      .replace(/\\(.)/g, (_, next) => ('\\"\''.includes(next) ? next : '<escape>'))
      .replace(/%(.?)/g, (_, next) => (next === '%' ? '%' : '<specifier>'))
      .replace(/\$(.?)/g, (_, next) => (next === '$' ? '$' : '<variable>')),
  );
}

const render = (component: ComponentName, args: object) =>
  renderHost(clusterWith({ components: { [component]: { args } } }), { ...controlPlane, inContainer: true });

function commandLine(component: ComponentName, unit: UnitName, args: object) {
  const content = render(component, args).files.get(unitPath(unit))?.content;
  return argumentsOf(content?.kind === 'text' ? content.text : '');
}

const UNITS: [ComponentName, UnitName][] = [
  ['apiServer', 'kube-apiserver'],
  ['etcd', 'etcd'],
  ['controllerManager', 'kube-controller-manager'],
  ['scheduler', 'kube-scheduler'],
  ['kubelet', 'kubelet'],
  ['kubeProxy', 'kube-proxy'],
  ['containerd', 'containerd'],
];

test.each(UNITS)('components.%s.args reaches %s and restarts no other unit', (component, unit) => {
  const before = render(component, {}).units;
  const changed = render(component, { extra: 'yes' }).units.filter(({ digest }, at) => digest !== before[at].digest);
  expect(commandLine(component, unit, { extra: 'yes' })).toContain('--extra=yes');
  expect(changed.map(({ name }) => name)).toEqual([unit]);
});

// The kubelet and containerd are absent: the site file may set none of their default flags.
test.each<[ComponentName, UnitName, string, string]>([
  ['apiServer', 'kube-apiserver', 'profiling', 'false'],
  ['etcd', 'etcd', 'snapshot-count', '10000'],
  ['controllerManager', 'kube-controller-manager', 'kube-api-qps', '100'],
  ['controllerManager', 'kube-controller-manager', 'profiling', 'false'],
  ['scheduler', 'kube-scheduler', 'bind-address', '127.0.0.1'],
  ['kubeProxy', 'kube-proxy', 'proxy-mode', 'nftables'],
  ['kubeProxy', 'kube-proxy', 'conntrack-max-per-core', '0'],
])('components.%s.args replaces the default of %s --%s', (component, unit, flag, usual) => {
  const given = (args: object) => commandLine(component, unit, args).filter((word) => word.startsWith(`--${flag}=`));
  expect(given({})).toEqual([`--${flag}=${usual}`]);
  expect(given({ [flag]: 'mine' })).toEqual([`--${flag}=mine`]);
});

test("one signer's own CA replaces the flags for all signers, and the others keep the cluster's CA", () => {
  const own = {
    'cluster-signing-kubelet-serving-cert-file': '/own.crt',
    'cluster-signing-kubelet-serving-key-file': '/own.key',
  };
  const words = commandLine('controllerManager', 'kube-controller-manager', own);
  expect(words.filter((word) => word.startsWith('--cluster-signing-')).sort()).toEqual([
    '--cluster-signing-kube-apiserver-client-cert-file=/etc/kubernetes/pki/ca-signer.crt',
    '--cluster-signing-kube-apiserver-client-key-file=/etc/kubernetes/pki/ca.key',
    '--cluster-signing-kubelet-client-cert-file=/etc/kubernetes/pki/ca-signer.crt',
    '--cluster-signing-kubelet-client-key-file=/etc/kubernetes/pki/ca.key',
    '--cluster-signing-kubelet-serving-cert-file=/own.crt',
    '--cluster-signing-kubelet-serving-key-file=/own.key',
    '--cluster-signing-legacy-unknown-cert-file=/etc/kubernetes/pki/ca-signer.crt',
    '--cluster-signing-legacy-unknown-key-file=/etc/kubernetes/pki/ca.key',
  ]);
});

test('the order of args in the site file changes nothing', () => {
  expect(render('kubelet', { a: '1', b: '2' })).toEqual(render('kubelet', { b: '2', a: '1' }));
});

function expectLiteral(value: string) {
  expect(commandLine('containerd', 'containerd', { extra: value, last: '1' })).toEqual([
    '/usr/local/bin/containerd',
    '--config=/etc/containerd/config.toml',
    `--extra=${value}`,
    '--last=1',
  ]);
}

test.each([
  '',
  'two  words ',
  'say "hi"',
  "it's",
  '$HOME ${PATH} $$ $&',
  '100% %n %%',
  'a\\nb \\" c\\',
  '`date` $(date)',
  'a ; b # c',
  'memory.available<5%,nodefs.available<10%',
  'größe',
])('the value %j stays one literal argument', (value) => expectLiteral(value));

test('any mix of special characters stays one literal argument', () => {
  const unit = fc.constantFrom(...'an "\'\\$%`{};#'.split(''));
  fc.assert(fc.property(fc.string({ unit }), expectLiteral), { numRuns: 40 });
});
