import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../../src/util/time.ts';
import { expectConverges, expectRefusal, expectRefused, expectSettled, once } from '../../model/expectations.ts';
import { inUse, JOURNEYS } from '../../model/histories/journeys.ts';
import type { RunOptions, Scenario } from '../../model/scenario.ts';
import { ONE_HOST, THREE } from '../../model/sites.ts';
import { PATHS } from '../../model/tls.ts';

const PODS = { allow: ['restart-pods'] };

const phaseOf = ({ datacenter }: Scenario) => datacenter.machine('cp1').record?.cluster?.rotation?.phase;
const generationsOf = ({ datacenter }: Scenario) => datacenter.api.pods.map(({ generation = 0 }) => generation);
const killedIn = (scenario: Scenario, phase: string): RunOptions => ({
  ...PODS,
  saboteur: (call) => phaseOf(scenario) === phase && call.endsWith('restart kube-apiserver') && 'kill-after',
});

describe('pods', () => {
  test.each(['ca', 'service-account-key'] as const)('the %s needs the waiver restart-pods', async (what) => {
    await expectRefusal((await inUse(THREE)).rotate(what), 'restart-pods');
  });

  test('those that use the API restart once, within their budget, and the others not at all', async () => {
    const scenario = await inUse(THREE);
    const { api } = scenario.datacenter;
    api.pods = [...api.pods, { name: 'offline', owner: { kind: 'ReplicaSet', uid: 'offline' } }];
    await expectSettled(scenario, scenario.rotate('service-account-key', PODS));
    expect(generationsOf(scenario)).toEqual([1, 1, 1, 0]);
  });

  test.each(['certificates', 'encryption-key'] as const)('the %s needs no waiver and restarts none', async (what) => {
    const scenario = await inUse(THREE);
    await expectSettled(scenario, scenario.rotate(what));
    expect(generationsOf(scenario)).toEqual([0, 0, 0]);
  });

  test('one that may not be evicted holds the old CA in use, and a rerun goes on', async () => {
    const scenario = await inUse(ONE_HOST);
    const { api } = scenario.datacenter;
    api.pods = api.pods.filter(({ name }) => name !== 'web-b');
    const { error } = await scenario.rotate('ca', PODS);
    expect([error?.message, phaseOf(scenario)]).toEqual([expect.stringMatching(/web-a.*budget web/i), 'trust']);
    api.pods = api.pods.map((pod) => ({ ...pod, budget: undefined }));
    await expectSettled(scenario, scenario.rotate('ca', PODS));
  });
});

describe('an unfinished rotation', () => {
  test.each(['trust', 'switch', 'drop'])('in the phase %s, apply adds a host and says what is left', async (phase) => {
    const scenario = await inUse(THREE);
    await scenario.rotate('ca', killedIn(scenario, phase));
    scenario.datacenter.localState = [];
    const { outcome } = await expectConverges(scenario.edit({ w1: 'w' }));
    expect([phaseOf(scenario), outcome?.plan.warnings.join()]).toEqual([phase, expect.stringMatching('rotate ca')]);
    await expectSettled(scenario, scenario.rotate('ca', PODS));
    expect(scenario.datacenter.machine('w1').files[PATHS.ca].accepts).toEqual(['cluster CA of uid-2']);
  });

  test.each(
    (['encryption-key', 'service-account-key'] as const).flatMap((what) =>
      ['trust', 'switch', 'drop'].map((phase) => [what, phase] as const),
    ),
  )('of the %s, in the phase %s, gives way to a CA that has expired', async (what, phase) => {
    const scenario = await inUse(THREE);
    await scenario.rotate(what, {
      ...PODS,
      saboteur: (call) => phaseOf(scenario) === phase && call.startsWith('cp2') && 'kill-before',
    });
    expect(phaseOf(scenario)).toBe(phase);
    scenario.datacenter.wait((3660 * DAY_MS) / 1000);
    await expectRefusal(scenario.rotate(what, PODS), 'ca-lapsed');
    await expectRefusal(scenario.rotate('ca'), 'restart-pods');
    await expectSettled(scenario, scenario.rotate('ca', PODS));
    await expectSettled(scenario, scenario.rotate(what, PODS));
  });

  test('it waits for a host that does not answer', async () => {
    const scenario = await inUse({ ...THREE, w1: 'w' });
    await scenario.rotate('ca', killedIn(scenario, 'trust'));
    scenario.datacenter.tamper('w1', { cutFromOperator: true });
    expect(await expectRefusal(scenario.rotate('ca', PODS), 'skip-host')).toMatch(/^w1 /);
  });

  test('it keeps another rotation and an upgrade from beginning', async () => {
    const scenario = await inUse(ONE_HOST);
    await scenario.rotate('encryption-key', killedIn(scenario, 'switch'));
    await expectConverges(scenario);
    expect(await expectRefusal(scenario.rotate('ca', PODS), 'unfinished')).toMatch('rotate encryption-key');
    await expectRefused(scenario.pin({ kubernetes: '1.34.4' }), 'unfinished');
  });

  test('none begins during an upgrade', async () => {
    const scenario = (await inUse(ONE_HOST)).pin({ kubernetes: '1.34.4' });
    await scenario.apply({ saboteur: once(/restart kubelet/, 'kill-after') });
    expect(await expectRefusal(scenario.rotate('certificates'), 'unfinished')).toMatch('garboard apply');
  });
});

describe('the encryption key', () => {
  test('every Secret names the new key, a backup precedes the drop, and the old key is archived', async () => {
    const scenario = await inUse(THREE);
    const { datacenter } = scenario;
    await expectSettled(scenario, scenario.rotate('encryption-key'));
    const { keys, backups } = datacenter.machine('cp1');
    expect(new Set(Object.values(datacenter.api.secrets))).toEqual(new Set(['key-uid-2']));
    expect(backups.map(({ snapshot }) => snapshot.encryptionKeys)).toEqual([['key-uid-2']]);
    expect(keys).toMatchObject({ encryption: [{ name: 'key-uid-2' }], retiredEncryption: [{ name: 'key-uid-1' }] });
    expect(datacenter.localState.map((each) => each.keys)).toEqual([keys]);
  });

  test('an older backup stays readable, and the next rotation retires its key again', async () => {
    const scenario = await inUse(THREE);
    const backup = scenario.backup();
    await expectSettled(scenario, scenario.rotate('encryption-key'));
    await expectSettled(scenario, scenario.restore(backup));
    expect(scenario.datacenter.api.secrets['shop/card']).toBe('key-uid-1');
    await expectSettled(scenario, scenario.rotate('encryption-key'));
    expect(scenario.datacenter.machine('cp1').keys?.encryption).toHaveLength(1);
  });
});

describe('expired leaves', () => {
  test.each(['renewal of expired leaves', 'renewal of expired leaves after a power cut'])(
    '%s works over SSH alone',
    async (name) => {
      const scenario = (await JOURNEYS[name]()).start;
      // Members that have not restarted keep their connections.
      const quorum = !name.includes('power cut');
      expect(await scenario.status()).toMatchObject({ healthy: false, etcd: { quorum }, api: { available: false } });
      await expectConverges(scenario);
      const ends = scenario.datacenter.machines.flatMap(({ files }) =>
        Object.values(files).flatMap((file) => file.expires ?? []),
      );
      expect(Math.min(...ends)).toBeGreaterThan(scenario.datacenter.clock.now + 360 * DAY_MS);
    },
  );

  test('rotate certificates renews them too', async () => {
    const scenario = (await JOURNEYS['renewal of expired leaves']()).start;
    await expectSettled(scenario, scenario.rotate('certificates'));
  });
});
