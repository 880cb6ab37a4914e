import { BUSYBOX } from './checks.ts';
import type { TestLab } from './lab.ts';

export const create = (lab: TestLab, ...items: object[]) =>
  lab.ssh(
    'cp1',
    `kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f - <<'END'\n${JSON.stringify({ apiVersion: 'v1', kind: 'List', items })}\nEND`,
  );

/** A pod that sleeps, with each of the volumes at /NAME. */
export const sleeperSpec = (spec: object, volumes: { name: string }[] = []) => ({
  terminationGracePeriodSeconds: 1,
  containers: [
    {
      name: 'sleep',
      image: BUSYBOX,
      imagePullPolicy: 'Never',
      command: ['sleep', '9999'],
      volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
    },
  ],
  volumes,
  ...spec,
});
