import { expect, test } from 'vitest';
import { exportIdOf } from '../../../src/cluster/storage.ts';
import { ALL_NEEDS, bundledPackagesOf } from '../../../src/desired/needs.ts';
import { causes, HEAD, load, report, SITE } from './helpers.ts';
import { problem, transcriptOf } from './wording.ts';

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

const REFUSED = [
  [
    'a second nfs host',
    HOSTS + host('n2', 32, 'roles: [nfs]'),
    problem('site.yaml:10:33: hosts[n2].roles', 'n1', 'nfs', 'host'),
  ],
  [
    'a host in both GlusterFS pools',
    SITE + host('g1', 41, 'roles: [glusterfs, glusterfs-registry]'),
    problem('site.yaml:8:33: hosts[g1].roles', 'host', 'GlusterFS', 'pool'),
  ],
  [
    'GlusterFS on IPv6',
    `${HEAD}hosts: [{ name: a, ip: "2001:db8::1", roles: [control-plane, etcd, glusterfs] }]`,
    problem('site.yaml:5:39: hosts[a].roles', 'GlusterFS', 'IPv4'),
  ],
  [
    'a volume without hosts',
    many(['a'], 'glusterfs-registry'),
    problem('site.yaml:10:28: storage.volumes.a.type', 'role', 'glusterfs-registry'),
  ],
  [
    'a keyword as a volume name',
    many(['all'], 'glusterfs'),
    problem('site.yaml:10:23: storage.volumes.all', 'GlusterFS', ' all '),
  ],
  [
    'two volumes with one export number',
    many(twins(), 'nfs'),
    problem('site.yaml:10:55: storage.volumes.v266', 'NFS', 'v264'),
  ],
  [
    'too many volumes',
    many(
      Array.from({ length: 65 }, (_, index) => `v${index}`),
      'glusterfs',
    ),
    problem('site.yaml:10:2381: storage.volumes.v64', 'GlusterFS', '64'),
  ],
  ['a bad volume name', many(['../etc'], 'nfs'), problem('site.yaml:10:23: storage.volumes.../etc', '"../etc"')],
  [
    'a bad claim',
    withVolumes('a: { type: nfs, size: 1Gi, claim: data }'),
    problem('site.yaml:10:50: storage.volumes.a.claim', '"data"', 'claim'),
  ],
  [
    'rootSquash on GlusterFS',
    withVolumes('a: { type: glusterfs, size: 1Gi, rootSquash: false }'),
    problem('site.yaml:10:56: storage.volumes.a.rootSquash', 'key', 'nfs'),
  ],
  [
    'one disk for two uses',
    SITE + host('w2', 22, 'roles: [worker], disks: { images: /dev/vdb, storage: /dev/vdb }'),
    problem('site.yaml:8:77: hosts[w2].disks.storage', 'disks.images'),
  ],
  [
    'a firewall rule that blocks bricks',
    `${HOSTS}firewall: { deny: [{ port: 49200/tcp }] }`,
    problem('site.yaml:10:20: firewall.deny[0]', 'cp1', 'GlusterFS', '49152/tcp', 'g1', 'bricks'),
  ],
];

test.each(REFUSED)('a site is refused for %s', async (_, text, cause) => {
  expect(await causes(text)).toContainEqual(cause);
});

test('the wording of each refusal is as reviewed', async () => {
  const transcript = await transcriptOf(REFUSED, async ([name, text]) => [name, await report(text)]);
  await expect(transcript).toMatchFileSnapshot('golden/storage.txt');
});

test("a bundle has the packages of the site's storage roles, and of no others", () => {
  const toolsFor = (roles) => bundledPackagesOf({ nodes: {}, groups: {}, hosts: [{ roles }] }).map(({ tool }) => tool);
  const all = [...ALL_NEEDS.values()].flatMap((need) => need.package?.tool ?? []);
  expect(toolsFor(['nfs', 'glusterfs-registry'])).toEqual(all);
  expect(all.filter((tool) => !toolsFor(['nfs']).includes(tool))).toEqual(['glusterfs', 'glusterd']);
});
