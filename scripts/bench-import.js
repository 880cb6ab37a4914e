import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { garboard, medianOf } from './bench-lab.js';

const SIZES = [500, 5000];
const RUNS = 3;
/** Of the time for ten times the hosts. */
const MAX_GROWTH = 12;

const ipOf = (number) => `172.16.${number >> 8}.${number & 255}`;
const each = (count, text) => Array.from({ length: count }, (_, index) => text(index + 1)).join('');

const node = (number, role) => `---
schema: promenade/KubernetesNode/v1
metadata:
  name: n${number}
  layeringDefinition: { layer: site, parentSelector: { role: ${role} }, actions: [{ method: merge, path: . }] }
data: { ip: ${ipOf(number)} }
`;
const profile = (role, label) => `---
schema: promenade/KubernetesNode/v1
metadata: { name: ${role}, labels: { role: ${role} }, layeringDefinition: { layer: global, abstract: true } }
data: { labels: { dynamic: [${label}=enabled] } }
`;

/** One source for each reader: INI, an Ansible inventory in YAML, plain YAML, and Deckhand's documents. */
const SOURCES = {
  openshift: (count) => `[masters]\nn1\n[etcd]\nn1\n[all:vars]\nosm_cluster_network_cidr=10.0.0.0/8\n[nodes]
${each(count, (n) => `n${n} openshift_ip=${ipOf(n)} openshift_node_labels="{'rack': 'r${n % 40}'}"\n`)}`,
  kubespray: (count) => `kube_control_plane: { hosts: { n1: } }
all: { vars: { kube_pods_subnet: 10.0.0.0/9, ansible_user: "{{ inventory_hostname }}" } }
kube_node:\n  hosts:\n${each(count, (n) => `    n${n}: { ip: ${ipOf(n)}, node_labels: { rack: r${n % 40} } }\n`)}`,
  rke: (count) => `services: { kube-controller: { cluster_cidr: 10.128.0.0/9 } }
nodes:\n${each(count, (n) => `  - { address: ${ipOf(n)}, user: ops, role: [${n === 1 ? 'controlplane, etcd' : 'worker'}] }\n`)}`,
  promenade: (count) => `schema: deckhand/LayeringPolicy/v1
metadata: { name: policy }
data: { layerOrder: [global, site] }
${profile('core', 'kubernetes-apiserver')}${profile('worker', 'ceph-osd')}${each(count, (n) => node(n, n === 1 ? 'core' : 'worker'))}`,
};

/** Returns whether the time of each import grew no faster than its hosts. */
export function benchImport() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-bench-import-'));
  const measure = (format, count) => {
    const file = join(folder, 'source');
    writeFileSync(file, SOURCES[format](count));
    const runs = Array.from({ length: RUNS }, () => garboard('import', format, file));
    return medianOf(runs, ({ seconds }) => seconds);
  };
  try {
    return Object.keys(SOURCES)
      .map((format) => {
        // Starting takes a fixed time, which would flatter the ratio.
        const start = measure(format, 1).seconds;
        const [small, large] = SIZES.map((count) => measure(format, count));
        const growth = (large.seconds - start) / (small.seconds - start);
        const isMet = growth > 0 && growth <= MAX_GROWTH;
        const times = `${small.seconds.toFixed(2)} s for ${SIZES[0]} hosts, ${large.seconds.toFixed(2)} s and ${large.megabytes.toFixed(0)} MB for ${SIZES[1]}`;
        const verdict = `${growth.toFixed(1)} times; target ${MAX_GROWTH}: ${isMet ? 'met' : 'MISSED'}`;
        console.log(`import ${format}: ${times}; less ${start.toFixed(2)} s to start, ${verdict}`);
        return isMet;
      })
      .every(Boolean);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
