import { expect } from 'vitest';
import { eventually } from '../lab/process.ts';
import { type Cluster, membersOf } from './operations.ts';

/** Asks each member by itself, so that two clusters could not pass for one. Returns the cluster's ID. */
export async function expectOneEtcd(cluster: Omit<Cluster, 'writer'>) {
  const { lab } = cluster;
  const members = membersOf(cluster);
  const ids = await Promise.all(
    members.map(async (host) => {
      expect(await lab.members(host)).toEqual(members.toSorted());
      return /"cluster_id":(\d+)/.exec(await lab.etcdctl(host, 'endpoint status -w json'))?.[1];
    }),
  );
  expect(ids).toEqual(members.map(() => ids[0]));
  expect(ids[0]).toBeDefined();
  return ids[0];
}

export async function expectHealthy({ lab, roles, version }: Cluster) {
  // A host that has just come back takes a while to be called Ready.
  const { hosts } = await eventually(() => lab.json(0, 'status'), 90);
  expect(hosts.map(({ node }) => node)).toEqual(
    Object.keys(roles).map(() => ({ ready: true, cordoned: false, kubeletVersion: version })),
  );
  await lab.expectConverged();
}

/** Whenever `status` calls the cluster healthy, etcd and the API must say the same when they are asked directly. */
export async function expectTrueIfHealthy(cluster: Cluster) {
  const { lab, roles } = cluster;
  if ((await lab.garboard('status')).code !== 0) return;
  for (const host of membersOf(cluster)) {
    await lab.etcdctl(host, 'put true-if-healthy yes');
    expect(await lab.kubectl(host, 'get --raw /readyz')).toBe('ok');
  }
  const names = Object.keys(roles).join(' ');
  await lab.kubectl(membersOf(cluster)[0], `wait node ${names} --for condition=Ready --timeout 0`);
}

/** The lines of every private key on a control-plane host, as PEM and as kubeconfigs hold them, and the encryption keys. */
export async function secretsOf(cluster: Cluster) {
  const script = `cd /etc/kubernetes
    find pki -name '*.key' -exec sed -s '1,2d; $d' {} +
    sed -n 's/.*\\(client-key-data\\|secret\\): //p' *.conf encryption.yaml`;
  const lines = (await cluster.lab.ssh(membersOf(cluster)[0], script)).split('\n').filter((line) => line.length > 30);
  expect(lines.length).toBeGreaterThan(10);
  return lines;
}

export function expectNoSecretPrinted({ lab }: Cluster, secrets: string[]) {
  const printed = lab.transcript.join('\n');
  expect(['PRIVATE KEY', ...secrets].filter((secret) => printed.includes(secret))).toEqual([]);
}
