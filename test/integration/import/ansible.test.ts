import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { split } from 'shlex';
import { expect, test } from 'vitest';
import { layerFinder } from '../../../src/import/ansible/precedence.ts';
import { readAnsible } from '../../../src/import/ansible/read.ts';
import { plainOf } from '../../../src/import/core/data.ts';
import { Budget } from '../../../src/import/core/limits.ts';
import { Report } from '../../../src/import/core/report.ts';
import { inventory } from '../../../src/inventory/inventory.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { tryExec } from '../../../src/system/exec.ts';
import { generatedInventory, INI_VALUES } from '../../support/inventories.ts';
import { KOLLA, KUBESPRAY, OPENSHIFT } from '../../unit/import/fixtures.ts';
import { folderOf } from '../../unit/import/helpers.ts';
import { SITE } from '../../unit/inventory/fixtures.ts';

const SEEDS = 10;

async function ansible(program: string, path: string, ...args: string[]) {
  const home = folderOf({ 'ansible.cfg': '[inventory]\nany_unparsed_is_failed = true\n' });
  const env = { LC_ALL: 'C.UTF-8', HOME: home, ANSIBLE_CONFIG: join(home, 'ansible.cfg') };
  const { code, stdout, stderr } = await tryExec(program, ['-i', path, ...args], { cwd: home, env });
  expect(code, stderr).toBe(0);
  return { stdout, stderr };
}

/** Hosts stay in their order, which decides who is first. Ansible leaves out what is empty. */
function comparable({
  _meta,
  ...groups
}: Record<string, { hosts?: string[]; children?: string[]; hostvars?: object }>) {
  const filled = Object.entries(groups)
    .map(([name, { hosts = [], children = [] }]) => [
      name,
      { hosts: name === 'all' ? [] : hosts, children: children.toSorted() },
    ])
    .filter(([, { hosts, children }]) => hosts.length + children.length > 0);
  const hostvars = Object.entries(_meta.hostvars).filter(([, vars]) => Object.keys(vars).length > 0);
  return { groups: Object.fromEntries(filled), hostvars: Object.fromEntries(hostvars) };
}

const listedByAnsible = async (path: string) =>
  comparable(JSON.parse((await ansible('ansible-inventory', path, '--list')).stdout));

async function listedByUs(path: string) {
  const files = await readAnsible([path], { budget: new Budget(), report: new Report() });
  const layersOf = layerFinder(files);
  const namesOf = (members: Iterable<{ name: string }>) => [...members].map(({ name }) => name);
  const hostvars = [...files.inventory.hosts].map(([name, host]) => [
    name,
    Object.fromEntries(
      layersOf(host)
        .toReversed()
        .flatMap((vars) => [...vars].map(([key, data]) => [key, plainOf(data)])),
    ),
  ]);
  const groups = [...files.inventory.groups].map(([name, { hosts, children }]) => [
    name,
    { hosts: namesOf(hosts), children: namesOf(children) },
  ]);
  return comparable({ _meta: { hostvars: Object.fromEntries(hostvars) }, ...Object.fromEntries(groups) });
}

const EVERY_VALUE = { hosts: `h\n[all:vars]\n${INI_VALUES.map((value, index) => `v${index}=${value}\n`).join('')}` };
const MERGES = {
  'hosts.yml':
    'all:\n  hosts:\n    a: &a { x: 1, y: 2 }\n    b: { y: 3, <<: [*a, { x: 4, z: 5 }] }\nlone:\n  hosts: c\n',
};

test.concurrent.for([
  ['openshift', OPENSHIFT, 'hosts'],
  ['kolla', KOLLA, 'multinode'],
  ['kubespray', KUBESPRAY, 'hosts.yaml'],
  ['every kind of value', EVERY_VALUE, 'hosts'],
  ['merge keys', MERGES, 'hosts.yml'],
] as const)('the reader agrees with ansible-inventory: %s', async ([, files, name], { expect }) => {
  const path = join(folderOf(files), name);
  expect(await listedByUs(path)).toEqual(await listedByAnsible(path));
});

test.concurrent.for(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'the reader agrees with ansible-inventory on the inventory of seed %i',
  async (seed, { expect }) => {
    const folder = folderOf(generatedInventory(seed));
    expect(await listedByUs(folder)).toEqual(await listedByAnsible(folder));
  },
);

const site = await loadSite([join(folderOf({ 'site.yaml': SITE }), 'site.yaml')]);

test.concurrent.for(['ini', 'yaml', 'json'] as const)(
  'Ansible reads the inventory as %s, with no warning',
  async (format, { expect }) => {
    const text = inventory(site, { format, openshift: true });
    const path = join(folderOf({ hosts: format === 'json' ? `#!/bin/sh\ncat <<'END'\n${text}END\n` : text }), 'hosts');
    if (format === 'json') chmodSync(path, 0o755);
    const { stdout, stderr } = await ansible('ansible-inventory', path, '--list');
    const [theirs, ours] = [stdout, inventory(site, { format: 'json', openshift: true })].map((json) =>
      comparable(JSON.parse(json)),
    );
    expect(stderr).toBe('');
    expect(theirs.hostvars).toEqual(ours.hostvars);
    expect({ ...theirs.groups, all: undefined }).toEqual({ ...ours.groups, all: undefined });
  },
);

test('paths stay text when Ansible evaluates them', async () => {
  const path = join(folderOf({ hosts: inventory(site) }), 'hosts');
  // debug runs on this machine, and connects to nothing.
  const args = [
    'w2',
    '--connection',
    'local',
    '-m',
    'debug',
    '-a',
    JSON.stringify({ msg: '{{ ansible_ssh_private_key_file }}|{{ ansible_ssh_common_args }}' }),
  ];
  const { stdout } = await ansible('ansible', path, ...args);
  const [key, options] = JSON.parse(stdout.slice(stdout.indexOf('{'))).msg.split('|');
  expect([key, split(options)]).toEqual([
    '/keys/{{ 1 + 1 }}',
    ['-F', "/keys/it's #1/config", '-o', 'ProxyJump=me@gate:22'],
  ]);
});
