import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parse } from 'yaml';
import type { TestLab } from './lab.ts';

export const BUSYBOX = 'localhost/garboard/busybox:1.37.0';

export const siteOf = (lab: TestLab) => parse(readFileSync(lab.siteFile, 'utf8'));

export function editHost(lab: TestLab, name: string, keys: object) {
  lab.edit({ hosts: siteOf(lab).hosts.map((host) => (host.name === name ? { ...host, ...keys } : host)) });
}

export async function reaches(lab: TestLab, from: string, address: string, port: number) {
  return (await lab.trySsh(from, `timeout 2 bash -c ': <> /dev/tcp/${address}/${port}'`)).code === 0;
}

export const listen = (lab: TestLab, host: string, ...ports: number[]) =>
  lab.ssh(
    host,
    `systemd-run systemd-socket-activate --accept ${ports.map((port) => `--listen ${port}`).join(' ')} true`,
  );

export const nodeOf = async (lab: TestLab, name: string, via = 'cp1') =>
  JSON.parse(await lab.kubectl(via, `get node ${name} -o json`));

/** The hosts that have the address now. */
export async function holdersOf(lab: TestLab, address: string, hosts: string[]) {
  const found = await Promise.all(hosts.map((host) => lab.ssh(host, `ip -oneline address show to ${address}`)));
  return hosts.filter((_host, index) => found[index]);
}

let pods = 0;

/** Runs a command in a new pod on a Node, and returns what it printed, or why its image could not be pulled. */
export async function runPod(lab: TestLab, node: string, image: string, command: string, pull = 'Always') {
  const name = `job-${Date.now()}-${pods++}`;
  const container = {
    name,
    image,
    imagePullPolicy: image === BUSYBOX ? 'Never' : pull,
    command: ['sh', '-c', command],
  };
  const spec = {
    nodeName: node,
    restartPolicy: 'Never',
    tolerations: [{ operator: 'Exists' }],
    containers: [container],
  };
  const said = await lab.ssh(
    'cp1',
    `export KUBECONFIG=/etc/kubernetes/admin.conf
    kubectl create -f - > /dev/null <<'END'\n${JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec })}\nEND
    for _ in $(seq 120); do
      state=$(kubectl get pod ${name} -o jsonpath='{.status.containerStatuses[0].state}')
      case $state in
        *terminated*) kubectl logs ${name}; break ;;
        *ErrImage* | *BackOff*) echo "$state"; break ;;
      esac
      sleep 1
    done
    kubectl delete pod ${name} --wait=false > /dev/null`,
  );
  expect(said, `the pod ${name} never ran`).not.toBe('');
  return said;
}

/** Prints whatever is left of a cluster on a host. */
export const TRACES = `ls -d /etc/kubernetes /etc/garboard /opt/garboard /opt/cni /var/lib/{garboard,etcd} /var/lib/{kubelet,containerd}/* /usr/local/bin/* 2> /dev/null || true
      ls /etc/systemd/system /etc/systemd/system/*.wants /sys/class/net | grep -E 'kube|etcd|containerd|garboard|cni' || true
      ps -eo comm | grep -E 'kube|etcd|containerd|haproxy|coredns|pause|catatonit' || true
      nft list tables | grep -E 'kube-proxy|garboard' || true`;
