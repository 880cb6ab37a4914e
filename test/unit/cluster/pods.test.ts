import { expect, test } from 'vitest';
import { unprobedSince } from '../../../src/cluster/pods.ts';
import { podStateOf } from '../../../src/kube/pods.ts';

const pod = (status: string, lastTransitionTime: string, container: object = { readinessProbe: {} }) =>
  podStateOf({
    metadata: { name: 'web', namespace: 'default', uid: '1' },
    spec: { containers: [container] },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status, lastTransitionTime }] },
  });
const READY = pod('True', 'before');

test.for([
  ['has not been dropped yet', READY, READY, 1000, true],
  ['is never dropped', READY, READY, 10_000, false],
  ['is dropped', READY, pod('False', 'after'), 30_000, true],
  ['is ready again', READY, pod('True', 'after'), 1000, false],
  ['stays unready', READY, pod('False', 'after'), 60_000, false],
  ['was not ready before', pod('False', 'before'), pod('False', 'before'), 0, false],
  ['has no probe', pod('True', 'before', {}), pod('True', 'before', {}), 0, false],
])("after its kubelet's restart, a pod that %s", ([, before, now, elapsedMs, isAwaited]) => {
  expect(unprobedSince([before], [now], elapsedMs)).toEqual(isAwaited ? [now] : []);
});
