import { beforeAll, expect, test } from 'vitest';
import { Observer } from '../../../../src/observe/observer.ts';
import { type Maintenance, maintenancePlanner } from '../../../../src/plan/commands/maintain.ts';
import { NOT_BOOTSTRAPPED } from '../../../../src/plan/core/context.ts';
import { forecast, type Planner } from '../../../../src/plan/forecast.ts';
import { RELEASE } from '../../../../src/util/release.ts';
import { stopUnit } from '../../../model/histories/drift.ts';
import { installedWithWorkers, workerNames } from '../../../model/histories/many-workers.ts';
import type { Scenario } from '../../../model/scenario.ts';
import { Session } from '../../../model/session.ts';
import { withArgs } from '../../../model/sites.ts';

let installed: Scenario;
beforeAll(async () => void (installed = await installedWithWorkers(14)));

const ALL: Maintenance = { hosts: ['cp1', 'cp2', 'cp3', ...workerNames(14)], reboot: true };

/** The forecast, the same with each round planned by itself, and how often the former asked the planner. */
async function forecasts({ datacenter, site }: Scenario, work: Maintenance) {
  const observer = new Observer(new Session(datacenter, 'reader'), site);
  const observed = await observer.observe();
  await observer.readPods(observed, 'all');
  const request = { site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED, runId: 'run' };
  const planner = maintenancePlanner(work);
  let calls = 0;
  const counted: Planner = (...inputs) => {
    calls++;
    return planner(...inputs);
  };
  const singly: Planner = (...inputs) => ({ ...planner(...inputs), series: undefined });
  return { quick: forecast(counted, request, observed), full: forecast(singly, request, observed), calls };
}

const CASES: Record<string, [Maintenance, (scenario: Scenario) => unknown]> = {
  'a reboot of every host': [ALL, () => {}],
  'batches of three': [
    { ...ALL, command: 'true' },
    (scenario) => (scenario.site = { ...scenario.site, upgrade: { ...scenario.site.upgrade, maxUnavailable: 3 } }),
  ],
  'a hold': [{ hosts: workerNames(12), hold: true }, () => {}],
  'a worker that is held already': [ALL, (scenario) => scenario.maintain({ hosts: ['w7'], hold: true })],
  'another that stays held': [
    { hosts: workerNames(12), reboot: true },
    (scenario) => scenario.maintain({ hosts: ['w14'], hold: true }),
  ],
  'a stopped kubelet': [ALL, ({ datacenter }) => stopUnit(datacenter, 'w5', 'kubelet')],
  'pods with data': [
    ALL,
    ({ datacenter }) => (datacenter.api.pods = ['w3', 'w6'].map((node) => ({ name: `bare-${node}`, node }))),
  ],
  'a change that waits for the workers': [
    { hosts: workerNames(14), reboot: true },
    (scenario) => (scenario.site = withArgs(scenario.site, 'kubelet', { v: '3' })),
  ],
};

test.for(Object.entries(CASES))(
  'workers that are forecast together get the same plan: %s',
  async ([, [work, edit]]) => {
    const scenario = installed.clone();
    await edit(scenario);
    const { quick, full, calls } = await forecasts(scenario, work);
    expect(quick).toEqual(full);
    expect(calls).toBeLessThan(full.steps.at(-1).round);
  },
);

test('the planner is asked no more often for more workers', async () => {
  const callsFor = async (workers: number) =>
    (await forecasts(installed, { hosts: workerNames(workers), reboot: true })).calls;
  expect(await callsFor(14)).toBe(await callsFor(5));
});

test('a worker whose return changes the record has its rounds planned one by one', async () => {
  const scenario = installed.clone();
  const hosts = scenario.site.hosts.map((host) => (host.name === 'w5' ? { ...host, labels: { rack: 'a' } } : host));
  scenario.site = { ...scenario.site, hosts };
  const { quick, full, calls } = await forecasts(scenario, ALL);
  expect(quick).toEqual(full);
  expect(calls).toBe(full.steps.at(-1).round + 1);
});
