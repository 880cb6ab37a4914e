import { describe, expect, test } from 'vitest';
import { savePlan, whyClusterMoved, whySiteMoved } from '../../../src/plan/saved-plan.ts';
import { expectConverges, expectRefused, LOCAL_BACKUPS, matching, restartsIn } from '../../model/expectations.ts';
import { SECRET } from '../../model/fake-pki.ts';
import { changeFile, stopUnit } from '../../model/histories/drift.ts';
import { REMOVALS, Scenario } from '../../model/scenario.ts';
import { STACKED, withArgs } from '../../model/sites.ts';

async function withNewKubeletArgs() {
  const scenario = await Scenario.installed(STACKED);
  scenario.site = withArgs(scenario.site, 'kubelet', { tuning: 'a' });
  return scenario;
}

describe('hosts that do not answer', () => {
  test('the others are changed, the run is incomplete, and a later one catches up', async () => {
    const scenario = await withNewKubeletArgs();
    for (const host of ['cp1', 'w1']) scenario.datacenter.powerOff(host);
    const result = await scenario.apply();
    expect(result.outcome).toMatchObject({ status: 'incomplete', plan: { unreachable: ['cp1', 'w1'] } });
    expect(restartsIn(result)).toHaveLength(3);
    for (const host of ['cp1', 'w1']) scenario.datacenter.powerOn(host);
    scenario.datacenter.wait(10);
    expect(restartsIn(await expectConverges(scenario))).toEqual(['cp1: restart kubelet', 'w1: restart kubelet']);
  });

  test('a refusal outranks them', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ w2: '' });
    scenario.datacenter.powerOff('w1');
    await expectRefused(scenario, 'remove-host');
  });

  test('when none answers, nothing is bootstrapped', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const host of Object.keys(STACKED)) scenario.datacenter.powerOff(host);
    expect(await scenario.apply({ allow: ['new-cluster'] })).toMatchObject({ status: 'incomplete', calls: [] });
  });
});

describe('--limit', () => {
  test('it changes only those hosts, and says what is left', async () => {
    const result = await (await withNewKubeletArgs()).apply({ limit: ['w1'] });
    expect(restartsIn(result)).toEqual(['w1: restart kubelet']);
    expect(result.outcome?.plan.warnings).toEqual([expect.stringMatching(/--limit.* cp1, cp2, cp3, w2\.$/)]);
  });

  test('a removal outside it needs no waiver and does not happen', async () => {
    const scenario = (await withNewKubeletArgs()).edit({ w2: '' });
    const { status, calls } = await scenario.apply({ limit: ['w1'] });
    expect([status, matching(calls, /^w2|cordon|delete/)]).toEqual(['done', []]);
  });

  test('a control-plane host cannot leave while hosts outside it depend on it', async () => {
    const scenario = (await Scenario.installed(STACKED)).edit({ cp3: 'e' });
    await expectRefused(scenario, 'limit-too-narrow', { allow: REMOVALS, limit: ['cp3'] });
  });

  test('a name that is no host is invalid input', async () => {
    const { error, calls } = await (await withNewKubeletArgs()).apply({ limit: ['w7'] });
    expect([error?.exitCode, calls]).toEqual([3, []]);
  });
});

describe('a saved plan', () => {
  async function saved() {
    const scenario = await withNewKubeletArgs();
    return { scenario, plan: savePlan(scenario.site, await scenario.plan(), { allow: [] }) };
  }

  test('it holds while there is the same or less to do', async () => {
    const { scenario, plan } = await saved();
    expect(whySiteMoved(plan, scenario.site) ?? whyClusterMoved(plan, await scenario.plan())).toBeUndefined();
    await scenario.apply({ limit: ['w1'] });
    expect(whyClusterMoved(plan, await scenario.plan())).toBeUndefined();
  });

  test('it is stale once the file changes', async () => {
    const { scenario, plan } = await saved();
    expect(whySiteMoved(plan, scenario.edit({ w3: 'w' }).site)?.code).toBe('stale-plan');
  });

  test('it is stale once a step would do more, or the cluster is another', async () => {
    const { scenario, plan } = await saved();
    expect(whyClusterMoved({ ...plan, cluster: 'another' }, await scenario.plan())?.message).toMatch('another cluster');
    changeFile(scenario.datacenter, 'w2', '/etc/kubernetes/kubelet-config.yaml', {
      condition: 'edited',
      text: 'maxPods: 5',
    });
    expect(whyClusterMoved(plan, await scenario.plan())?.message).toMatch('restart:kubelet:w2');
  });
});

describe('status', () => {
  test('a converged cluster is healthy', async () => {
    expect(await (await Scenario.installed(STACKED)).status()).toMatchObject({
      healthy: true,
      problems: [],
      notes: [LOCAL_BACKUPS],
    });
  });

  test('with etcd down it gives the members and the vote count', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const host of ['cp1', 'cp2']) scenario.datacenter.powerOff(host);
    const status = await scenario.status();
    expect(status).toMatchObject({ healthy: false, etcd: { quorum: false, members: [{}, {}, { name: 'cp3' }] } });
    expect(status.problems[0]).toMatch(/quorum.* of 3\b.*\b2\b/);
  });

  test('with the API down it still reports etcd and the units', async () => {
    const scenario = await Scenario.installed(STACKED);
    for (const host of ['cp1', 'cp2', 'cp3']) stopUnit(scenario.datacenter, host, 'kube-apiserver');
    const status = await scenario.status();
    expect(status).toMatchObject({ healthy: false, etcd: { quorum: true }, api: { available: false } });
    expect(status.hosts.find(({ name }) => name === 'cp2')?.units['kube-apiserver']).toBe('stopped');
    expect(status.problems).toContainEqual(expect.stringMatching(/kube-apiserver.*cp2.*stopped/));
  });
});

test('no plan, event, status, record or history holds a secret', async () => {
  const scenario = Scenario.blank(STACKED);
  const told: unknown[] = [];
  const options = { onEvent: (event: unknown) => void told.push(event) };
  told.push(await expectConverges(scenario, options));
  changeFile(scenario.datacenter, 'cp1', '/etc/kubernetes/pki/ca.key', { condition: 'edited' });
  told.push(await expectConverges(scenario.edit({ cp3: '', cp4: 'ce' }), options), await scenario.status());
  const { record, history, keys } = scenario.datacenter.machine('cp4');
  expect(JSON.stringify(keys)).toContain(SECRET);
  expect(JSON.stringify([told, record, history])).not.toContain(SECRET);
});
