import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, test } from 'vitest';
import type { UnitName } from '../../../src/cluster/units.ts';
import { COMPONENTS } from '../../../src/components/index.ts';
import { type Addon, addonsOf } from '../../../src/desired/addons/addon.ts';
import { contentOf } from '../../model/addons/helm.ts';
import { BAD_IMAGE, isWorkload, setObject } from '../../model/addons/objects.ts';
import { setHistory, setStatus } from '../../model/addons/revisions.ts';
import { idsOf, naming } from '../../model/expectations.ts';
import { hangUnit, stopUnit } from '../../model/histories/drift.ts';
import type { ApiData } from '../../model/kubernetes.ts';
import { startUnit } from '../../model/machine.ts';
import { differences } from '../../model/rules/verdicts.ts';
import type { Scenario } from '../../model/scenario.ts';
import { blankWith } from '../plan/settings.ts';
import { folder } from '../site/helpers.ts';

const LAYOUT = { cp1: 'cew', w1: 'ws', lb1: 'l', h1: 'g', h2: 'g', h3: 'g', h4: 'n' };
const FEATURES = {
  firewall: {},
  names: { domain: 'example.com' },
  trustedCas: ['trusted.crt'],
  api: { address: '192.0.2.100' },
  etcd: { frontend: true },
  backup: {},
  monitoring: {},
  loadBalancer: { addresses: ['192.0.2.200/29'] },
  ingress: {},
  serve: {},
  storage: { volumes: { files: { type: 'nfs', size: '1Gi' }, shared: { type: 'glusterfs', size: '1Gi' } }, local: {} },
  addons: { app: { chart: 'oci://example.com/app', version: '1.0.0', needs: ['traefik'] } },
  hosts: { cp1: { group: 'infra' } },
};

writeFileSync(join(folder, 'trusted.crt'), rootCertificates[0]);
const installed = await blankWith(LAYOUT, FEATURES);
await installed.apply();
await installed.join('w1');
await installed.apply();
installed.datacenter.wait(60);

const { site } = installed;
const UNITS = site.hosts.flatMap((host) =>
  COMPONENTS.flatMap(({ unit, runsOn }) =>
    unit && runsOn(host, site) ? { host: host.name, unit: unit.name, restartsWhen: unit.restartsWhen } : [],
  ),
);

/** By the model's own account, and by garboard's. */
async function expectHealthy(scenario: Scenario) {
  expect(differences(scenario)).toEqual([]);
  expect((await scenario.status()).problems).toEqual([]);
}

/** The model sees that something is wrong, so the plan must not be empty. Returns the outcome of applying it. */
async function applyToBroken(scenario: Scenario) {
  expect(differences(scenario)).not.toEqual([]);
  const result = await scenario.apply();
  expect(result.refusals).toEqual([]);
  expect(result.shown.flatMap(idsOf)).not.toEqual([]);
  return result;
}

async function expectRepaired(scenario: Scenario) {
  const { status, error, outcome } = await applyToBroken(scenario);
  expect(error?.message ?? status).toBe('done');
  // The run's last plan is empty, and its problems are those of `status`.
  expect(outcome?.plan).toMatchObject({ steps: [], problems: [] });
  expect(differences(scenario)).toEqual([]);
}

test('the site has every unit that any component declares', () => {
  const declared = COMPONENTS.flatMap(({ unit }) => unit?.name ?? []);
  expect(new Set(UNITS.map(({ unit }) => unit))).toEqual(new Set(declared));
});

test('after the install every unit runs on each host that it is declared for, and the plan is empty', async () => {
  const { datacenter } = installed;
  expect(UNITS.filter(({ host, unit }) => !datacenter.isHealthy(datacenter.machine(host), unit))).toEqual([]);
  await expectHealthy(installed);
  expect(await installed.plan()).toMatchObject({ steps: [], refusals: [] });
});

describe.each([
  ['stopped', stopUnit],
  ['hung', hangUnit],
])('a unit that is %s', (condition, breakUnit) => {
  // The agent is the only way to its host, and some units ask never to be restarted.
  const needsOperator = ({ unit, restartsWhen }: (typeof UNITS)[number]) =>
    unit === 'garboard-agent' || (condition === 'hung' && restartsWhen === 'never');

  async function broken(host: string, unit: UnitName) {
    const scenario = installed.clone();
    breakUnit(scenario.datacenter, host, unit);
    const { problems } = await scenario.status();
    expect(problems).toContainEqual(
      expect.stringMatching(unit === 'garboard-agent' ? naming(host) : naming(unit, host)),
    );
    return scenario;
  }

  test.each(UNITS.filter((each) => !needsOperator(each)))(
    'is reported, planned for and repaired: $unit on $host',
    async ({ host, unit }) => expectRepaired(await broken(host, unit)),
  );

  test.each(UNITS.filter(needsOperator))(
    'is reported until the operator restarts it: $unit on $host',
    async ({ host, unit }) => {
      const scenario = await broken(host, unit);
      // No step can help an unreachable host, so the plan names it instead.
      const { steps, unreachable } = await scenario.plan();
      expect(unit === 'garboard-agent' ? unreachable : steps.map((step) => step.host)).toContain(host);
      expect((await scenario.apply()).status).not.toBe('done');
      startUnit(scenario.datacenter.machine(host), unit, scenario.datacenter.clock.now);
      await expectHealthy(scenario);
    },
  );
});

const workloadOf = (addon: Addon) => Object.entries(contentOf(addon).objects).find(([, each]) => isWorkload(each));

const DAMAGE: Record<string, (api: ApiData, addon: Addon) => void> = {
  'its workload is deleted': (api, addon) => setObject(api, workloadOf(addon)[0]),
  'its image is edited'(api, addon) {
    const [key, object] = workloadOf(addon);
    setObject(api, key, JSON.parse(JSON.stringify(object).replace(/"image":"[^"]*"/, `"image":"${BAD_IMAGE}"`)));
  },
  'its last revision failed': (api, addon) => setStatus(api, addon, 'failed'),
  'it is uninstalled by hand'(api, addon) {
    for (const key in contentOf(addon).objects) setObject(api, key);
    setHistory(api, addon, []);
  },
};

describe.each(addonsOf(site))('the add-on $name', (addon) => {
  test.each(Object.keys(DAMAGE))('is planned for and repaired when %s', async (name) => {
    const scenario = installed.clone();
    DAMAGE[name](scenario.datacenter.api, addon);
    await expectRepaired(scenario);
  });

  test('is unhealthy, and fails an apply, for as long as its pods crash', async () => {
    const scenario = installed.clone();
    scenario.datacenter.api.crashing = [workloadOf(addon)[0]];
    expect(await scenario.status()).toMatchObject({ healthy: false, addons: { [addon.name]: { ready: false } } });
    expect((await applyToBroken(scenario)).error?.code).toBe('addon-failed');
    scenario.datacenter.api.crashing = [];
    await expectHealthy(scenario);
  });
});
