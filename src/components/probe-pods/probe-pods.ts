import type { KubeObject } from '../../cluster/observed.ts';
import type { Component } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';
import { imageName } from '../../versions/software.ts';

export const probePods: Component = {
  docs: { hosts: 'Nodes', job: 'the image of the pods that `verify` runs, and that make node-local volumes' },
  runsOn: isNode,
  images: ['busybox'],
};

const PROBE_PORT = 8080;
export const PROBE_SERVICE = 'probe';

export interface ProbeSetting {
  namespace: string;
  busybox: string;
  domain: string;
  /** After this the pods end by themselves, should garboard be killed. */
  seconds: number;
}

export interface ProbeTarget {
  id: string;
  address: string;
}

const SERVE = `mkdir -p /tmp/www && echo "probe on $1" > /tmp/www/index.html && exec httpd -f -p ${PROBE_PORT} -h /tmp/www`;

// Arguments: the seconds to keep trying, then an id and an address for each target. Routes and rules need a moment.
const FETCH = `end=$(( $(cut -d. -f1 /proc/uptime) + $1 )); shift
while [ $# -gt 0 ]; do
  until answer=$(timeout 3 wget -q -O - "http://$2/" 2>&1) || [ "$(cut -d. -f1 /proc/uptime)" -ge "$end" ]; do sleep 1; done
  echo "$1" $answer
  shift 2
done`;

export function renderProbeService({ namespace }: ProbeSetting): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: PROBE_SERVICE, namespace },
    spec: { selector: { role: 'server' }, ports: [{ port: PROBE_PORT }] },
  };
}

export function renderServerPod(setting: ProbeSetting, node: string): KubeObject {
  return pod(setting, 'server', node, [SERVE, 'sh', node]);
}

/** Logs one line for each target: its id, and what answered. */
export function renderClientPod(
  setting: ProbeSetting,
  node: string,
  targets: ProbeTarget[],
  seconds: number,
): KubeObject {
  return pod(setting, 'client', node, [
    FETCH,
    'sh',
    String(Math.ceil(seconds)),
    ...targets.flatMap(({ id, address }) => [id, hostPort(address, PROBE_PORT)]),
  ]);
}

function pod({ namespace, busybox, seconds }: ProbeSetting, role: string, node: string, args: string[]): KubeObject {
  const container = {
    name: role,
    image: imageName('busybox', busybox),
    imagePullPolicy: 'Never',
    // Kubernetes expands $(NAME) in a command, and turns $$ into $.
    command: ['sh', '-c', ...args.map((arg) => arg.replaceAll('$', '$$$$'))],
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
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
