import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { garboard, LAB, longestGapWithout, onHost, withLab } from './bench-lab.js';

const RUNS = 3;
const TARGET = 5;
const WORKERS = ['w1', 'w2'];

/** The workers hold the address. Returns it. */
function addPool() {
  const file = join(LAB, 'site.yaml');
  const site = parse(readFileSync(file, 'utf8'));
  const address = site.hosts[0].ip.replace(/\d+$/, '200');
  const hosts = site.hosts.map((host) => (WORKERS.includes(host.name) ? { ...host, group: 'infra' } : host));
  writeFileSync(file, stringify({ ...site, loadBalancer: { addresses: [address], group: 'infra' }, hosts }));
  return address;
}

/** Its pod is on cp1, so what is measured is the address's move, and not how long Kubernetes takes to drop an endpoint. */
function addService() {
  const metadata = { name: 'web', labels: { app: 'web' } };
  const container = {
    name: 'web',
    image: 'localhost/garboard/busybox:1.37.0',
    imagePullPolicy: 'Never',
    command: ['sh', '-c', 'echo ok > /tmp/index.html; exec httpd -f -p 8080 -h /tmp'],
  };
  const spec = { type: 'LoadBalancer', selector: metadata.labels, ports: [{ port: 80, targetPort: 8080 }] };
  const items = [
    { apiVersion: 'v1', kind: 'Pod', metadata, spec: { nodeName: 'cp1', containers: [container] } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec },
  ];
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  onHost('cp1', `kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f - <<'END'\n${list}\nEND`);
}

const waitOn = (host, condition) => onHost(host, `timeout 120 bash -c 'until ${condition}; do sleep 0.5; done'`);

/** Powers off the holder, and returns the longest time between two answers to a client on another host. */
function loseHolder(address) {
  const ask = `curl -sf --max-time 0.5 -o /dev/null http://${address}/`;
  for (const name of WORKERS) waitOn(name, `grep -qsF ${address}/32 /run/garboard-speaker/instances.conf`);
  waitOn('spare1', ask);
  const holder = WORKERS.find((name) => onHost(name, `ip -oneline address show to ${address}`) !== '');
  return longestGapWithout(holder, ask);
}

/** Returns whether the target was met. */
export async function benchLoadBalancer() {
  const gaps = await withLab(['--control-planes', '1', '--workers', '2', '--spare', '1'], () => {
    const address = addPool();
    garboard('apply', '--yes');
    addService();
    return Array.from({ length: RUNS }, () => loseHolder(address));
  });
  const worst = Math.max(...gaps);
  const all = gaps.map((gap) => gap.toFixed(1)).join(', ');
  const verdict = `target ${TARGET} s: ${worst <= TARGET ? 'met' : 'MISSED'}`;
  console.log(`LoadBalancer address: no answer for at most ${worst.toFixed(1)} s (${all}); ${verdict}`);
  return worst <= TARGET;
}
