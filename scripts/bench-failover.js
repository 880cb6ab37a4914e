import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { garboard, LAB, longestGapWithout, onHost, withLab } from './bench-lab.js';

const RUNS = 3;
const TARGET = 5;

/** Makes every host of the lab an lb host. Returns their names and the virtual address. */
function addLoadBalancers() {
  const file = join(LAB, 'site.yaml');
  const site = parse(readFileSync(file, 'utf8'));
  const address = site.hosts[0].ip.replace(/\d+$/, '100');
  const hosts = site.hosts.map((host) => ({ ...host, roles: [...host.roles, 'lb'] }));
  writeFileSync(file, stringify({ ...site, api: { address }, hosts }));
  return { names: hosts.map(({ name }) => name), address };
}

/** Powers off the holder, and returns the longest time between two answers to a client on another host. */
function loseHolder({ names, address }) {
  const holder = names.find((name) => onHost(name, `ip -oneline address show to ${address}`) !== '');
  const ask = `curl -skf --max-time 0.5 -o /dev/null https://${address}:6443/readyz`;
  return longestGapWithout(holder, ask);
}

/** Returns whether the target was met. */
export async function benchFailover() {
  const gaps = await withLab(['--workers', '0', '--spare', '1'], () => {
    const loadBalancers = addLoadBalancers();
    garboard('apply', '--yes');
    return Array.from({ length: RUNS }, () => loseHolder(loadBalancers));
  });
  const worst = Math.max(...gaps);
  const all = gaps.map((gap) => gap.toFixed(1)).join(', ');
  const verdict = `target ${TARGET} s: ${worst <= TARGET ? 'met' : 'MISSED'}`;
  console.log(`virtual address: no answer for at most ${worst.toFixed(1)} s (${all}); ${verdict}`);
  return worst <= TARGET;
}
