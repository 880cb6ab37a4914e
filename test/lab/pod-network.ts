import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { BUSYBOX } from './checks.ts';
import type { TestLab } from './lab.ts';
import { create } from './pods.ts';
import { start } from './process.ts';

// The hosts share this machine's kernel, so a test can run its own programs in a pod's network namespace.

export interface PodSpec {
  name: string;
  node: string;
  namespace?: string;
  labels?: Record<string, string>;
  ports?: object[];
  /** Each serves the pod's name over HTTP, from the pod's first moment. The kubelet probes the first. */
  serves?: number[];
}

export function podManifest({ name, node, namespace = 'default', labels, ports, serves = [80] }: PodSpec) {
  const servers = serves.map((port) => `httpd -p ${port} -h /tmp`).join('; ');
  const container = {
    name: 'main',
    image: BUSYBOX,
    imagePullPolicy: 'Never',
    command: ['sh', '-c', `echo ${name} > /tmp/index.html; ${servers}; sleep 99999; :`, `lab-pod:${namespace}/${name}`],
    ports,
    readinessProbe: { httpGet: { port: serves[0] }, periodSeconds: 1 },
  };
  const spec = { nodeName: node, terminationGracePeriodSeconds: 0, containers: [container] };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, labels }, spec };
}

/** Waits until they are ready, and adds their addresses. */
export async function readyPods<Spec extends PodSpec>(lab: TestLab, specs: Spec[]) {
  for (const { name, namespace = 'default' } of specs)
    await lab.kubectl('cp1', `-n ${namespace} wait pod/${name} --for condition=Ready --timeout 180s`);
  const { items } = JSON.parse(await lab.kubectl('cp1', 'get pods -A -o json'));
  return specs.map(({ namespace = 'default', ...spec }) => {
    const { status } = items.find(({ metadata }) => metadata.name === spec.name && metadata.namespace === namespace);
    return { ...spec, namespace, addresses: status.podIPs.map(({ ip }) => ip) as string[] };
  });
}

export async function startPods<Spec extends PodSpec>(lab: TestLab, specs: Spec[]) {
  await create(lab, ...specs.map(podManifest));
  return readyPods(lab, specs);
}

function commandLineOf(pid: string) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

/** Starts a program of this machine in the pod's network. */
export function inPod({ name, namespace = 'default' }: Omit<PodSpec, 'node'>, command: string[], input = '') {
  const pid = readdirSync('/proc').find((each) => commandLineOf(each).endsWith(`\0lab-pod:${namespace}/${name}\0`));
  expect(pid, `the process of the pod ${name}`).toBeDefined();
  return start('nsenter', ['--target', String(pid), '--net', ...command], { input });
}

export const nodeScript = (source: string, ...args: string[]) => [
  process.execPath,
  '--input-type=module',
  '-e',
  source,
  ...args,
];

export const policy = (namespace: string, name: string, spec: object) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { namespace, name },
  spec: { podSelector: {}, ...spec },
});

export const service = (namespace: string, name: string, selector: object, spec: object) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name },
  spec: { selector, ...spec },
});

/** What a pod fetches from a URL, or the empty text. */
export const fetchFrom = async (pod: Omit<PodSpec, 'node'>, url: string) =>
  (await inPod(pod, ['curl', '-gs', '--noproxy', '*', '--max-time', '2', url]).result).stdout.trim();
