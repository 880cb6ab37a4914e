import { expect, test } from 'vitest';
import { renderHost, type SharedParts } from '../../../../src/desired/host.ts';
import { Observer } from '../../../../src/observe/observer.ts';
import { afterRound } from '../../../../src/plan/after-round.ts';
import { NOT_BOOTSTRAPPED, planContextOf } from '../../../../src/plan/core/context.ts';
import { RoundBuilder, type StepId } from '../../../../src/plan/core/round-builder.ts';
import type { Step } from '../../../../src/plan/core/step.ts';
import { desiredStateOf } from '../../../../src/plan/hosts/desired-state.ts';
import { RELEASE } from '../../../../src/util/release.ts';
import { Scenario } from '../../../model/scenario.ts';
import { Session } from '../../../model/session.ts';
import { STACKED } from '../../../model/sites.ts';
import { clusterWith, controlPlane, worker } from '../../render/fixtures.ts';

/** Two batches. On each host `stage` waits for no batch, and `drain` and `restart` do. */
function twoBatches(size: number): Map<string, Step> {
  const round = new RoundBuilder();
  const plan = (host: string, before: StepId[]): void => {
    const add = (verb: string, needs: StepId[]) =>
      round.add({ verb, host, summary: verb, action: { kind: 'await-node' }, needs });
    const staged = add('stage', []);
    add('restart', [...before, add('drain', [...before, staged])]);
    add('label', [staged]);
  };
  const hostsOf = (prefix: string) => Array.from({ length: size }, (_, index) => `${prefix}${index}`);
  round.addBatch(hostsOf('b'), round.addBatch(hostsOf('a'), [], plan), plan);
  return new Map(round.steps.map((step) => [step.id, step]));
}

const awaitedBy = (steps: Map<string, Step>, id: string): string[] =>
  (steps.get(id)?.needs ?? []).flatMap((need) => [need, ...awaitedBy(steps, need)]);

test.each([2, 30, 60])('a step after a batch of %i hosts waits for every step of that batch', (size) => {
  const steps = twoBatches(size);
  const first = [...steps.keys()].filter((id) => id.includes(':a'));
  expect(new Set(awaitedBy(steps, 'restart:b1'))).toEqual(new Set([...first, 'drain:b1', 'stage:b1']));
  expect(new Set(awaitedBy(steps, 'drain:b1'))).toEqual(new Set([...first, 'stage:b1']));
  expect(awaitedBy(steps, 'label:b1')).toEqual(['stage:b1']);
});

test("a large batch's last steps are named once for each host of the next", () => {
  const steps = twoBatches(60);
  expect(steps.get('drain:b1')?.needs).toHaveLength(2 * 60 + 1);
  expect(steps.get('restart:b1')?.needs).toEqual(['drain:b1']);
});

test.each([
  ['workers', worker],
  ['control-plane hosts', controlPlane],
])('%s that share what is rendered get what each would get alone', (_kind, host) => {
  const cluster = clusterWith({ firewall: {} });
  const shared: SharedParts = new Map();
  for (const identity of [
    { name: 'a', ip: '192.0.2.101' },
    { name: 'b', ip: '192.0.2.102', externalIp: '198.51.100.2' },
    { name: 'c', ip: '192.0.2.103', secondaryIp: '2001:db8::3' },
  ]) {
    const each = { ...host, ...identity };
    expect(renderHost(cluster, each, shared)).toEqual(renderHost(cluster, each));
  }
  expect([...shared.values()].filter((part) => part !== 'own').length).toBeGreaterThan(0);
});

test('a host that a round has not touched stays the same object, and still follows the cluster', async () => {
  const { site, datacenter } = await Scenario.installed(STACKED);
  const request = { site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED };
  const observed = await new Observer(new Session(datacenter, 'reader'), site).observe();
  const action = { kind: 'stop-units', units: ['kubelet'] } satisfies Step['action'];
  const next = afterRound(observed, [{ id: 'stop', host: 'w1', summary: '', needs: [], allow: [], action }], site.name);
  const [before, after] = [planContextOf(request, observed), planContextOf(request, { ...next, crictl: '1.99.0' })];
  expect(after.live.filter((host) => !before.live.includes(host)).map(({ name }) => name)).toEqual(['w1']);

  const pathsOnLast = (context: typeof before) => [...desiredStateOf(context)(context.live[4]).files.keys()].join();
  expect(pathsOnLast(before)).not.toContain('1.99.0');
  expect(pathsOnLast(after)).toContain('1.99.0');
});
