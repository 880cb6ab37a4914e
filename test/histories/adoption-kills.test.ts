import { expect, test } from 'vitest';
import { abandonedAdoption, adoption, finish, undo } from '../model/histories/adoption.ts';
import { faultsAfter, faultsAfterKills } from '../model/histories/journeys.ts';
import { ONE_HOST, THREE } from '../model/sites.ts';

const LAYOUTS = {
  'one host': ONE_HOST,
  'three control-plane hosts and a worker': { ...THREE, w1: 'w' },
  'external etcd': { cp1: 'cw', e1: 'e', e2: 'e', e3: 'e' },
};
const JOURNEYS = {
  'a rerun finishes an adoption': adoption,
  'an undo can follow an adoption': abandonedAdoption,
  'a rerun finishes an undo': undo,
  'a rerun finishes adopt --finish': finish,
};

for (const [hosts, layout] of Object.entries(LAYOUTS))
  for (const [name, journeyOf] of Object.entries(JOURNEYS))
    test(`with ${hosts}, ${name} that was killed before or after any call`, async () => {
      const journey = await journeyOf(layout);
      const whole = journey.start.clone();
      const result = await journey.run(whole);
      expect([result.error?.message ?? result.outcome?.plan.refusals, result.calls.length > 10]).toEqual([[], true]);
      expect(await faultsAfter(whole, journey.rerun ? await journey.rerun(whole) : result, journey)).toEqual([]);
      expect(await faultsAfterKills(journey)).toEqual([]);
    });
