import { expect, test } from 'vitest';
import { objectDiffOf } from '../../../src/cli/output/plan-text.ts';
import { objectChangesOf } from '../../../src/plan/core/step.ts';
import { expectConverges } from '../../model/expectations.ts';
import { Scenario } from '../../model/scenario.ts';
import { STACKED } from '../../model/sites.ts';

const KEY = 'Deployment/coredns';

const changesIn = async (scenario: Scenario) =>
  (await scenario.plan()).steps
    .flatMap(objectChangesOf)
    .map((change) => [
      change.object,
      change.reason,
      ...objectDiffOf(change).filter((line) => /^[+-] +replicas/.test(line)),
    ]);

test('a plan tells a change to CoreDNS from drift, and shows the difference', async () => {
  const scenario = await Scenario.installed(STACKED);
  const { api } = scenario.datacenter.etcd;
  const { [KEY]: deployment, ...others } = api.objects;

  api.objects = { ...others, [KEY]: { ...deployment, spec: { ...deployment.spec, replicas: 5 } } };
  expect(await changesIn(scenario)).toEqual([
    ['Deployment kube-system/coredns', 'edited', '-  replicas: 5', '+  replicas: 2'],
  ]);
  api.objects = others;
  expect(await changesIn(scenario)).toEqual([['Deployment kube-system/coredns', 'deleted', '+  replicas: 2']]);
  await expectConverges(scenario);

  scenario.site = { ...scenario.site, dns: { ...scenario.site.dns, replicas: 3 } };
  expect(await changesIn(scenario)).toEqual([
    ['Deployment kube-system/coredns', 'changed', '-  replicas: 2', '+  replicas: 3'],
  ]);
});
