import { setImmediate as yieldTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { GarboardError } from '../../../src/errors/error.ts';
import { openHostPorts } from '../../../src/operations/verify/host-ports.ts';
import { checkHolder } from '../../../src/operations/verify/load-balancer.ts';
import { mapBounded, type Trial } from '../../../src/operations/verify/trial.ts';
import { load, SITE } from '../site/helpers.ts';
import { nodesOf } from './fixtures.ts';

const POOL = '192.0.2.200';

/** A cluster of 100 Nodes that counts the requests which are under way at once. */
async function largeTrial(refusal?: Error) {
  const site = await load(SITE);
  const [, worker] = nodesOf(site);
  const nodes = Array.from({ length: 100 }, (_, index) => ({ ...worker, name: `w${index}` }));
  const requests = { open: 0, most: 0, all: 0 };
  async function answer<Result>(result: Result) {
    requests.all++;
    requests.most = Math.max(requests.most, ++requests.open);
    await yieldTurn();
    requests.open--;
    if (refusal) throw refusal;
    return result;
  }
  const pods: object[] = [];
  const kube = {
    apply: async ({ metadata: { name } }) => pods.push(await answer({ name, phase: 'Running', ips: [] })),
    pods: async () => pods,
  };
  const observer = {
    viaApi: (request) => request(kube),
    host: (name) => ({ inspect: () => answer({ state: { facts: { addresses: name === 'w99' ? [POOL] : [] } } }) }),
  } as unknown as Trial['observer'];
  const setting = { namespace: 'large', busybox: '1.37.0', seconds: 600 };
  return { trial: { site, observer, setting }, nodes, requests };
}

test('every Node is asked whether it holds the address, eight at a time', async () => {
  const { trial, nodes, requests } = await largeTrial();
  expect(await checkHolder(trial, nodes, POOL)).toMatchObject({ ok: true, detail: 'held by w99' });
  expect(requests).toMatchObject({ most: 8, all: 100 });
});

test('every Node gets a pod with a host port, eight at a time', async () => {
  const { trial, nodes, requests } = await largeTrial();
  expect(Object.keys((await openHostPorts(trial, nodes, Promise.resolve())).ports)).toHaveLength(100);
  expect(requests.most).toBe(8);
});

test('a refusal of every pod is waited out once, and each Node is still tried', async () => {
  const { trial, nodes, requests } = await largeTrial(new GarboardError('timeout', 'no answer'));
  const site = { ...trial.site, timeouts: { ...trial.site.timeouts, wait: 0.2 } };
  const { checks } = await openHostPorts({ ...trial, site }, nodes, Promise.resolve());
  expect(checks.filter(({ detail }) => detail === 'no answer')).toHaveLength(100);
  expect(requests.all).toBeLessThan(150);
});

test('after a failure no more work starts, and what is under way ends first', async () => {
  const ended: number[] = [];
  async function work(index: number) {
    if (index === 7) throw new Error('refused');
    await yieldTurn();
    ended.push(index);
  }
  await expect(mapBounded([...Array(100).keys()], work)).rejects.toThrow('refused');
  expect(ended).toEqual([0, 1, 2, 3, 4, 5, 6]);
});
