import { beforeAll, describe, expect, test } from 'vitest';
import { runsOnHost } from '../../../src/plan/actions.ts';
import { HOSTS_AT_ONCE } from '../../../src/run/locks.ts';
import { after, expectConverges, idsOf } from '../../model/expectations.ts';
import { stopUnit } from '../../model/histories/drift.ts';
import { installedWithWorkers, withWorkers, workerNames } from '../../model/histories/many-workers.ts';
import type { Result, RunOptions, Scenario } from '../../model/scenario.ts';
import { withArgs } from '../../model/sites.ts';

let installed: Scenario;
beforeAll(async () => void (installed = await installedWithWorkers(12, { kubernetes: '1.33.4' })));

const readingsOf = ({ inspections }: Result, host: string) => inspections.filter((name) => name === host).length;

describe('a round reads the workers that it needs', () => {
  test('one that a run leaves alone is read at its start and at its end', async () => {
    const result = await installed.clone().maintain({ hosts: workerNames(6), command: 'true' });
    expect([result.status, readingsOf(result, 'w12')]).toEqual(['done', 2]);
    for (const name of workerNames(6)) expect(readingsOf(result, name)).toBeLessThanOrEqual(7);
  });

  test('so is one outside --limit', async () => {
    const scenario = installed.clone();
    scenario.site = withArgs(scenario.site, 'kubelet', { v: '3' });
    expect(readingsOf(await scenario.apply({ limit: ['w1'] }), 'w12')).toBe(2);
  });

  test('what breaks on such a worker meanwhile is repaired before the run succeeds', async () => {
    const scenario = installed.clone();
    stopUnit(scenario.datacenter, 'w1', 'kube-proxy');
    const onEvent = after('start:kube-proxy:w1', () => stopUnit(scenario.datacenter, 'w12', 'kube-proxy'));
    expect(idsOf((await expectConverges(scenario, { onEvent })).shown[1])).toEqual(['start:kube-proxy:w12']);
  });

  test('a worker that dies before its turn is not held', async () => {
    const scenario = installed.clone();
    const onEvent = after('run-command:w1', () => scenario.datacenter.powerOff('w2'));
    const { refusals } = await scenario.maintain({ hosts: workerNames(3), command: 'true' }, { onEvent });
    expect([refusals, scenario.datacenter.machine('cp1').record.cluster.held]).toEqual([['hosts-missing'], undefined]);
  });

  test('maintenance takes no further batch once the Node of any of its hosts is not ready', async () => {
    const scenario = installed.clone();
    const onEvent = after('run-command:w1', () => {
      scenario.datacenter.powerOff('w9');
      scenario.datacenter.wait(60);
    });
    const { refusals, ran } = await scenario.maintain({ hosts: workerNames(9), command: 'true' }, { onEvent });
    expect([refusals, ran.includes('run-command:w2')]).toEqual([['hosts-missing'], false]);
  });

  test('the next phase of a rotation waits for a reading of every host', async () => {
    const scenario = installed.clone();
    const unread: string[] = [];
    let since = 0;
    const onEvent: RunOptions['onEvent'] = (event, { inspections }) => {
      if (event.type !== 'round') return;
      if (event.steps.some(({ summary }) => /^record .*(rotation|key)/.test(summary)))
        unread.push(inspections.slice(since).includes('w12') ? '' : event.steps[0].summary);
      since = inspections.length;
    };
    expect(await scenario.rotate('encryption-key', { onEvent })).toMatchObject({ status: 'done' });
    expect(new Set(unread)).toEqual(new Set(['']));
  });
});

test('an install works on a bounded number of hosts at once, and has no more of them locked', async () => {
  const scenario = withWorkers(HOSTS_AT_ONCE + 10);
  const running = new Map<string, string>();
  const most = { atWork: 0, locked: 0 };
  const onEvent: RunOptions['onEvent'] = (event) => {
    if (!('step' in event) || !event.step.host?.startsWith('w') || !runsOnHost(event.step.action)) return;
    if (event.type === 'step-started') running.set(event.step.id, event.step.host);
    if (event.type !== 'step-done') return;
    most.atWork = Math.max(most.atWork, new Set(running.values()).size);
    most.locked = Math.max(most.locked, scenario.datacenter.machines.filter(({ lock }) => lock).length);
    running.delete(event.step.id);
  };
  await expectConverges(scenario, { onEvent });
  expect(most).toEqual({ atWork: HOSTS_AT_ONCE, locked: HOSTS_AT_ONCE + 3 });
  expect(scenario.datacenter.machines.filter(({ lock }) => lock)).toEqual([]);
});
