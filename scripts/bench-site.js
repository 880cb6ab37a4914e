import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB, onHosts } from './bench-lab.js';

export const SITE = join(LAB, 'site.yaml');

export const addressOf = (host) =>
  /^hostname (.*)/m.exec(execFileSync('ssh', ['-F', join(LAB, 'ssh_config'), '-TG', host], { encoding: 'utf8' }))[1];

export const setVersion = (version) =>
  writeFileSync(SITE, readFileSync(SITE, 'utf8').replace(/kubernetes: [\d.]+/, `kubernetes: ${version}`));

export const listWorker = (name) =>
  appendFileSync(SITE, `  - { name: ${name}, ip: ${addressOf(name)}, roles: [worker] }\n`);

const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
const EVIDENCE = [
  'get nodes,pods -A -o wide',
  'get events -A --field-selector type=Warning',
  'logs -n kube-system -l k8s-app',
]
  .map((command) => `${KUBECTL} ${command} || true`)
  .join('; ');

/** A line of shell that repeats a kubectl command. */
export const untilItWorks = (command) =>
  `until ${KUBECTL} ${command} > /dev/null 2>&1; do ((SECONDS < 180)) || { ${EVIDENCE}; exit 1; }; sleep 0.2; done`;

/** The test that stops every clock: these Nodes are Ready with this version, and DNS is available. */
export function untilReady(nodes, version) {
  const conditions = [
    `'jsonpath={.status.nodeInfo.kubeletVersion}=v${version}' node ${nodes.join(' ')}`,
    `condition=Ready node ${nodes.join(' ')}`,
    'condition=Available -n kube-system deployment/coredns',
  ];
  return onHosts(['cp1'], conditions.map((condition) => untilItWorks(`wait --for ${condition}`)).join('\n'));
}
