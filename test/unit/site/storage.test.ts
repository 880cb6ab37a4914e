import { expect, test } from 'vitest';
import { exportIdOf } from '../../../src/cluster/storage.ts';
import { ALL_NEEDS, bundledPackagesOf } from '../../../src/desired/needs.ts';
import { HEAD, load, report, SITE } from './helpers.ts';

const host = (name: string, number: number, keys: string) => `  - { name: ${name}, ip: 192.0.2.${number}, ${keys} }\n`;
const HOSTS = SITE + host('n1', 31, 'roles: [nfs]') + host('g1', 41, 'roles: [glusterfs]');
const withVolumes = (volumes: string) => `${HOSTS}storage: { volumes: { ${volumes} } }\n`;

test('a volume reads the same in any letter case', async () => {
  expect((await load(withVolumes('Files: { Type: " NFS ", SIZE: 1 gi }'))).storage).toEqual({
    volumes: { files: { type: 'nfs', size: 2 ** 30 } },
  });
});

function twins() {
  const seen = new Map<number, string>();
  for (let number = 0; ; number++) {
    const [name, former] = [`v${number}`, seen.get(exportIdOf(`v${number}`))];
    if (former) return [former, name];
    seen.set(exportIdOf(name), name);
  }
}

const many = (names: string[], type: string) =>
  withVolumes(names.map((name) => `${name}: { type: ${type}, size: 1Gi }`).join(', '));

test.each([
  ['n1 is the nfs host already', HOSTS + host('n2', 32, 'roles: [nfs]')],
  ['one GlusterFS pool only', SITE + host('g1', 41, 'roles: [glusterfs, glusterfs-registry]')],
  ['needs hosts with IPv4', `${HEAD}hosts: [{ name: a, ip: "2001:db8::1", roles: [control-plane, etcd, glusterfs] }]`],
  ['no host has the role glusterfs-registry', many(['a'], 'glusterfs-registry')],
  ['does not take all as', many(['all'], 'glusterfs')],
  ['the same NFS export number', many(twins(), 'nfs')],
  [
    '64 volumes at most',
    many(
      Array.from({ length: 65 }, (_, index) => `v${index}`),
      'glusterfs',
    ),
  ],
  ['not a valid volume name', many(['../etc'], 'nfs')],
  ['not the name of a claim', withVolumes('a: { type: nfs, size: 1Gi, claim: data }')],
  ['a volume that is not nfs', withVolumes('a: { type: glusterfs, size: 1Gi, rootSquash: false }')],
  ['images has this disk', SITE + host('w2', 22, 'roles: [worker], disks: { images: /dev/vdb, storage: /dev/vdb }')],
  ["from GlusterFS's bricks", `${HOSTS}firewall: { deny: [{ port: 49200/tcp }] }`],
])('a site is refused with: %s', async (cause, text) => {
  expect(await report(text)).toContain(cause);
});

test("a bundle has the packages of the site's storage roles, and of no others", () => {
  const toolsFor = (roles) => bundledPackagesOf(roles).map(({ tool }) => tool);
  const all = [...ALL_NEEDS.values()].flatMap((need) => need.package?.tool ?? []);
  expect(toolsFor(['nfs', 'glusterfs-registry'])).toEqual(all);
  expect(all.filter((tool) => !toolsFor(['nfs']).includes(tool))).toEqual(['glusterfs', 'glusterd']);
});
