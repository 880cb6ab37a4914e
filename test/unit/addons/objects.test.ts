import { expect, test } from 'vitest';
import { keepData } from '../../../src/addons/keep-data.ts';
import { changesBetween, hiderOf, imagesIn, objectsIn, podDataLost, whyUnready } from '../../../src/addons/objects.ts';
import { parseImageName } from '../../../src/artifacts/upstream/any-image.ts';
import { objectDiffOf } from '../../../src/cli/output/plan-text.ts';
import { failure, naming } from '../../support/failures.ts';

const object = (kind: string, rest = '') => `apiVersion: v1\nkind: ${kind}\nmetadata:\n  name: a\n${rest}`;

test('only what holds data is marked to be kept, and the rest stays as it was written', () => {
  const other = object('ConfigMap', 'data:   {mode: 0644, about: PersistentVolume} # as it was\n');
  const kept = keepData(`---\n# Source: a\n${object('PersistentVolumeClaim', '  annotations:\n')}---\n${other}`);
  expect(objectsIn(kept).map(({ metadata }) => metadata.annotations)).toEqual([
    { 'helm.sh/resource-policy': 'keep' },
    undefined,
  ]);
  expect(kept).toContain(other);
});

test('the items of a list that holds data become documents, with their text as it was', () => {
  const kept = keepData(`apiVersion: v1
kind: List
items:
- { apiVersion: v1, kind: ConfigMap, metadata: &same { name: a, annotations: { b: c } }, data: { mode: 0644, here: . } }
- { apiVersion: v1, kind: List, items: [{ apiVersion: v1, kind: NamespaceList, items: [{ metadata: *same }] }] }
`);
  expect(kept.split('---\n')).toHaveLength(2);
  expect(kept).toContain('{ mode: 0644, here: . }');
  expect(objectsIn(kept).map(({ apiVersion, kind, metadata }) => [apiVersion, kind, metadata.annotations])).toEqual([
    ['v1', 'ConfigMap', { b: 'c' }],
    ['v1', 'Namespace', { b: 'c', 'helm.sh/resource-policy': 'keep' }],
  ]);
});

test('an object that comes to name its namespace is the same object', () => {
  const [before, after] = ['', '  namespace: web\n'].map((rest) => objectsIn(object('PersistentVolumeClaim', rest)));
  expect(changesBetween(before, after, hiderOf([]), 'web')).toMatchObject([{ reason: 'changed' }]);
});

test('data is lost only where a pod with that emptyDir is replaced', () => {
  const workload = (volume: string, image: string, replicas = 1) =>
    objectsIn(
      object(
        'Deployment',
        `spec: { replicas: ${replicas}, template: { spec: { image: ${image}, volumes: [{ name: data, ${volume}: {} }] } } }`,
      ),
    );
  expect(podDataLost(workload('emptyDir', 'a'), workload('emptyDir', 'b'), 'data')).toBe('Deployment a');
  expect(podDataLost(workload('emptyDir', 'a'), workload('emptyDir', 'a', 2), 'data')).toBeUndefined();
  expect(podDataLost(workload('emptyDir', 'a'), workload('emptyDir', 'b'), undefined)).toBeUndefined();
  expect(podDataLost(workload('hostPath', 'a'), workload('hostPath', 'b'), 'data')).toBeUndefined();
});

test("a diff shows which of a Secret's keys change, and no secret, wherever that turns up", () => {
  const manifest = (secret: string) =>
    objectsIn(
      [
        object('Secret', `stringData: { same: plain-one, other: ${secret}-x }\n`),
        object('ConfigMap', `data: { url: "db?p=${secret}", packed: ${btoa(secret)}, size: "${secret.length}" }\n`),
      ].join('---\n'),
    );
  const changes = changesBetween(manifest('former'), manifest('the-next'), hiderOf(['former', 'the-next']));
  expect(JSON.stringify(changes)).not.toMatch(new RegExp(`plain-one|former|the-next|${btoa('former')}`));
  expect(changes.flatMap(objectDiffOf).filter((line) => /^[+-]/.test(line))).toEqual([
    '-  other: (masked)',
    '+  other: (masked), changed',
    '-  size: "6"',
    '+  size: "8"',
  ]);
});

test('what leaves a chart is removed, unless it holds data', () => {
  const before = objectsIn([object('Service'), object('PersistentVolume')].join('---\n'));
  expect(changesBetween(before, [], hiderOf([]))).toEqual([
    { object: 'Service a', reason: 'removed' },
    { object: 'PersistentVolume a', reason: 'kept' },
  ]);
});

test.each([
  ['Deployment', { availableReplicas: 1 }, naming('1 of 2', 'Deployment a')],
  ['Deployment', { availableReplicas: 2, observedGeneration: 1 }, naming('Deployment a', 'observed')],
  ['StatefulSet', { readyReplicas: 2 }, undefined],
  ['DaemonSet', { desiredNumberScheduled: 3 }, naming('0 of 3', 'DaemonSet a')],
  ['ReplicaSet', {}, undefined],
])('a %s with %j', (kind, status, reason) => {
  const metadata = { name: 'a', generation: 2 };
  expect(
    whyUnready({
      apiVersion: 'apps/v1',
      kind,
      metadata,
      spec: { replicas: 2 },
      status: { observedGeneration: 2, ...status },
    }),
  ).toEqual(reason);
});

test('images are found in any template, and named as containerd names them', () => {
  const digest = `sha256:${'0'.repeat(64)}`;
  const images = ['nginx', 'team/app:1', 'example.com:5000/app:1', `quay.io/a/b:1@${digest}`];
  const pod = { initContainers: [{ image: images[0] }], containers: images.slice(1).map((image) => ({ image })) };
  expect(
    imagesIn([{ spec: { jobTemplate: { spec: { template: { spec: pod } } } } }]).map(
      (each) => parseImageName(each).name,
    ),
  ).toEqual([
    'docker.io/library/nginx:latest',
    'docker.io/team/app:1',
    'example.com:5000/app:1',
    `quay.io/a/b@${digest}`,
  ]);
  expect(() => parseImageName('a b')).toThrow(expect.objectContaining(failure('invalid-image', '"a b"')));
});
