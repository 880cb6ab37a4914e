import type { KubeObject } from '../../cluster/observed.ts';
import type { Component } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';
import { imageName } from '../../versions/software.ts';
import clientScript from './client.sh?raw';
import serverScript from './server.sh?raw';

export const probePods: Component = {
  docs: { hosts: 'Nodes', job: 'the image of the pods that `verify` runs, and that make node-local volumes' },
  runsOn: isNode,
  images: ['busybox'],
};

export const PROBE_PORT = 8080;
/** The servers listen here too, and the NetworkPolicy does not allow it. */
export const DENIED_PORT = 8081;
/** As in both scripts. */
export const LARGE_BYTES = 65_536;

export interface ProbeSetting {
  namespace: string;
  busybox: string;
  /** After this the pods end by themselves, should garboard be killed. */
  seconds: number;
}

export interface ProbeTarget {
  address: string;
  port: number;
  /** A large body is also sent each way. */
  triesLarge?: boolean;
  /** The denied port is also tried. */
  triesDenied?: boolean;
}

const serving = (node: string): string[] => [serverScript, 'sh', node, String(PROBE_PORT), String(DENIED_PORT)];

/** Its readiness proves that something listens on the denied port, and that the kubelet's probes pass the policy. */
export function renderServerPod(setting: ProbeSetting, node: string): KubeObject {
  const readinessProbe = { httpGet: { port: DENIED_PORT }, periodSeconds: 1, timeoutSeconds: 3 };
  return pod(setting, 'server', node, serving(node), { readinessProbe });
}

/** A pod apart, so that a host port that is taken or cannot be set up fails no other check. */
export function renderHostPortPod(setting: ProbeSetting, node: string, port: number): KubeObject {
  const rendered = pod(setting, 'host-port', node, serving(node), {
    ports: [{ containerPort: PROBE_PORT, hostPort: port }],
  });
  return { ...rendered, metadata: { ...rendered.metadata, name: `host-port-${port}-${node}` } };
}

/** Its results are in its log, and in its termination message for a Node whose logs cannot be read. */
export function renderClientPod(
  setting: ProbeSetting,
  node: string,
  targets: ProbeTarget[],
  seconds: number,
): KubeObject {
  const args = targets.flatMap(({ address, port, triesLarge, triesDenied }) => [
    hostPort(address, port),
    triesLarge ? 'large' : 'small',
    triesDenied ? hostPort(address, DENIED_PORT) : '-',
  ]);
  return pod(setting, 'client', node, [clientScript, 'sh', String(Math.ceil(seconds)), ...args], {
    terminationMessagePath: '/tmp/results',
  });
}

function pod(
  { namespace, busybox, seconds }: ProbeSetting,
  role: string,
  node: string,
  args: string[],
  more: object,
): KubeObject {
  const container = {
    name: role,
    image: imageName('busybox', busybox),
    imagePullPolicy: 'Never',
    // Kubernetes expands $(NAME) in a command, and turns $$ into $.
    command: ['sh', '-c', ...args.map((arg) => arg.replaceAll('$', '$$$$'))],
    workingDir: '/tmp',
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    ...more,
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `${role}-${node}`, namespace, labels: { role } },
    spec: {
      nodeName: node,
      tolerations: [{ operator: 'Exists' }],
      restartPolicy: 'Never',
      activeDeadlineSeconds: Math.ceil(seconds),
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [container],
    },
  };
}
