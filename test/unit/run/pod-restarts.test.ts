import { expect, test } from 'vitest';
import { DNS_BUDGET } from '../../../src/components/index.ts';
import { podStateOf } from '../../../src/kube/pods.ts';
import { restartPods } from '../../../src/run/pod-actions.ts';

const KEYS = { authorities: { cluster: { cert: 'ca' } } };
const UNSCHEDULABLE = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable' };

const replica = (namespace: string, name: string, nodeName?: string) =>
  podStateOf({
    metadata: { name, namespace, uid: name, ownerReferences: [{ kind: 'ReplicaSet', uid: 'set', controller: true }] },
    spec: { nodeName, volumes: [{ name: 'token', projected: { sources: [{ serviceAccountToken: {} }] } }] },
    status: nodeName
      ? { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }
      : { phase: 'Pending', conditions: [UNSCHEDULABLE] },
  });

/** One replica runs, the other has no Node, and a budget refuses every eviction. Returns the pods that were deleted. */
async function restart(namespace: string, budget: string, absent: string[]) {
  let pods = [replica(namespace, 'coredns-a', 'cp1'), replica(namespace, 'coredns-b')];
  const deleted: string[] = [];
  const kube = {
    staleRootCa: async () => undefined,
    pods: async () => pods,
    evict: async () => `The disruption budget ${budget} needs 1 healthy pods and has 1 currently`,
    async delete({ metadata }) {
      deleted.push(metadata.name);
      pods = [replica(namespace, 'coredns-b', 'cp1'), replica(namespace, 'coredns-c')];
    },
  };
  let now = 0;
  const context = {
    site: { timeouts: { wait: 10 } },
    step: { id: 'restart-pods' },
    world: { now: () => now, sleep: async (ms: number) => (now += ms), signal: new AbortController().signal },
    observer: { viaApi: (request) => request(kube) },
    keys: () => KEYS,
    requireLocks() {},
    emit() {},
  };
  await restartPods(context, { kind: 'restart-pods', consent: 'nothing', absent });
  return deleted;
}

const OWN = DNS_BUDGET.metadata.name;

test("garboard's own budget does not keep CoreDNS waiting for an absent host", async () => {
  expect(await restart('kube-system', OWN, ['w1'])).toEqual(['coredns-a']);
});

test.each([
  ['no host is absent', 'kube-system', OWN, []],
  ["the budget is the operator's", 'kube-system', 'theirs', ['w1']],
  ['the pod is not CoreDNS', 'shop', OWN, ['w1']],
])('a budget holds where %s', async (_, namespace, budget, absent) => {
  await expect(restart(namespace, budget, absent)).rejects.toMatchObject({ code: 'timeout' });
});
