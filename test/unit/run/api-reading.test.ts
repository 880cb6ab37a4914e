import { expect, test, vi } from 'vitest';
import { GarboardError } from '../../../src/errors/error.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { STACKED } from '../../model/sites.ts';

/** These servers pass their hosts' probes, and then lose etcd. Returns those that garboard had to wait for. */
async function observeAfterLossOn(lost: string[]) {
  const { datacenter, site } = await Scenario.installed(STACKED);
  const session = new Session(datacenter, 'operator');
  const working = session.kube.bind(session);
  const awaited: string[] = [];
  vi.spyOn(session, 'kube').mockImplementation((target, keys) => {
    const kube = working(target, keys);
    if (!lost.includes(target.name)) return kube;
    const fail = (why: string) => Promise.reject(new GarboardError('no-answer', `${target.name} ${why}`));
    const nodes = () => {
      awaited.push(target.name);
      return fail('timed out');
    };
    return { ...kube, nodes, any: { ...kube.any, text: () => fail('is not ready') } };
  });
  return { awaited, ...(await new Observer(session, site).observe()) };
}

test('when etcd fails under all API servers, only one read runs into its time limit', async () => {
  const { awaited, errors } = await observeAfterLossOn(['cp1', 'cp2', 'cp3']);
  expect([awaited, errors.api]).toEqual([['cp1'], 'cp1 timed out']);
});

test('a server that is still ready is read in place of those that failed', async () => {
  const { awaited, api } = await observeAfterLossOn(['cp1', 'cp2']);
  expect(awaited).toEqual(['cp1']);
  expect(api?.nodes).toHaveProperty('cp3');
});
