import { BUSYBOX } from './checks.ts';
import type { TestLab } from './lab.ts';
import { create } from './pods.ts';

export const createClaim = (lab: TestLab, name: string, storageClassName?: string) =>
  create(lab, {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name },
    spec: {
      storageClassName,
      accessModes: [storageClassName ? 'ReadWriteMany' : 'ReadWriteOnce'],
      resources: { requests: { storage: '100Mi' } },
    },
  });

/** Starts a pod that is not root and has the claim at /data, and returns a way to run commands in it. */
export async function startPod(lab: TestLab, name: string, node: string, claimName: string, seconds = 180) {
  const container = {
    name,
    image: BUSYBOX,
    imagePullPolicy: 'Never',
    command: ['sleep', '99999'],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  };
  const spec = {
    nodeSelector: { 'kubernetes.io/hostname': node },
    terminationGracePeriodSeconds: 1,
    securityContext: { runAsUser: 1234, runAsGroup: 1234 },
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
    containers: [container],
  };
  await create(lab, { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
  await lab.kubectl('cp1', `wait pod/${name} --for condition=Ready --timeout ${seconds}s`);
  return (command: string) => lab.kubectl('cp1', `exec -i ${name} -- sh -e <<'END'\n${command}\nEND`);
}
