import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { COMPONENTS } from '../../../src/components/index.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { unitFile } from '../../../src/render/unit-file.ts';
import { ROLES } from '../../../src/schema/roles.ts';
import { hostOf, siteOf } from '../../model/sites.ts';
import { clusterWith, controlPlane, etcdOnly } from '../render/fixtures.ts';

// Ports depend on the site, so these sites between them turn on every one.
const SITES = [
  {},
  { driver: 'flannel' },
  { driver: 'calico' },
  { driver: 'calico', backend: 'host-gw' },
  { driver: 'cilium' },
].map((network) => clusterWith({ network, api: { address: '192.0.2.100' }, etcd: { frontend: true } }));
const HOST = { ...controlPlane, roles: ROLES };

const CLIENTS = {
  anyone: 'anyone',
  cluster: "the cluster's hosts and pods",
  'etcd-clients': 'etcd and control-plane hosts, and `lb` hosts with `etcd.frontend`',
};

const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |\n`)
    .filter((row, index, all) => all.indexOf(row) === index)
    .join('');
const sentence = (text: string) =>
  text.replace(/^(\[?)(?!glusterd|keepalived)([a-z])/, (_, link, first) => link + first.toUpperCase());

const TABLES = {
  units: table(
    ['Unit', 'On', 'Job'],
    COMPONENTS.flatMap(({ unit, docs }) => (unit ? [[`\`${unit.name}\``, docs.hosts, sentence(docs.job)]] : [])),
  ),
  ports: table(
    ['Port', 'For', 'On', 'From'],
    COMPONENTS.flatMap(({ ports, docs }) =>
      SITES.flatMap((site) => ports?.(site, HOST) ?? []).map(({ protocol, port, lastPort, setting, what, clients }) => [
        `${protocol.toUpperCase()} ${port}${lastPort ? ` to ${lastPort}` : ''}${setting ? ` (\`${setting}\`)` : ''}`,
        what,
        docs.hosts,
        CLIENTS[clients] ?? 'loopback only',
      ]),
    ),
  ),
  packages: table(
    ['Where', "Packages, by apt's names"],
    [...new Set(COMPONENTS.map(({ docs }) => docs.hosts))].flatMap((hosts) => {
      const needs = COMPONENTS.flatMap(({ docs, needs = [] }) => (docs.hosts === hosts ? needs : []));
      const names = needs.flatMap((need) =>
        need.package ? `${need.package.apt}${need.when ? ' (if needed)' : ''}` : [],
      );
      return names.length > 0 ? [[hosts, [...new Set(names)].join(', ')]] : [];
    }),
  ),
};

test('the tables of docs/hosts.md are what the components declare', async () => {
  const page = readFileSync('docs/hosts.md', 'utf8');
  const generated = /(<!-- generated: (\w+) -->\n)[^]*?(<!-- end -->)/g;
  expect([...page.matchAll(generated)].map((match) => match[2]).sort()).toEqual(Object.keys(TABLES).sort());
  await expect(
    page.replace(generated, (_, start, name, end) => `${start}\n${TABLES[name]}\n${end}`),
  ).toMatchFileSnapshot('../../../docs/hosts.md');
});

test('a unit waits only for units that come before it, of a rollout that is planned no later', () => {
  const units = COMPONENTS.flatMap(({ unit }) => unit ?? []);
  expect(new Set(units.map(({ name }) => name)).size).toBe(units.length);
  for (const [index, { name, rollout, after = [] }] of units.entries()) {
    const everywhere = units.filter((other) => after.some((each) => each.onEveryHost === other.name));
    expect(
      everywhere.filter((other) => other.rollout === 'node'),
      name,
    ).toEqual([]);
    const earlier = units.slice(0, index).filter((other) => rollout === 'node' || other.rollout !== 'node');
    const named = after
      .map((each) => each.onEveryHost ?? each)
      .filter((each) => !['api', 'api-servers'].includes(each));
    expect(
      earlier.map((other) => other.name),
      name,
    ).toEqual(expect.arrayContaining(named));
  }
});

test("Prometheus's configuration has a job for the metrics of every unit", () => {
  const scraped = readFileSync('test/unit/addons/golden/presets.txt', 'utf8');
  const site = siteOf([hostOf('cp1', 'ce')]);
  const jobs = COMPONENTS.flatMap(({ unit }) => unit?.metrics?.(site).job ?? []);
  expect(jobs.filter((job) => !scraped.includes(`/${job}/metrics`))).toEqual([]);
});

test.each([
  ['has no unit file', { rollout: 'serial' }, []],
  ['is for Nodes, on a host that is none', { rollout: 'node' }, [unitFile('garboard-new', { description: 'New' })]],
])('a declared unit that %s is an error, and is not passed over', (_, traits, inputs) => {
  COMPONENTS.push({ runsOn: () => true, files: () => ({ inputs }), unit: { name: 'garboard-new', ...traits } });
  onTestFinished(() => void COMPONENTS.pop());
  expect(() => renderHost(clusterWith(), etcdOnly)).toThrow('garboard-new');
});
