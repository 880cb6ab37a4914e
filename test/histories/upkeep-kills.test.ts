import { expect, test } from 'vitest';
import { faultsAfterKills, JOURNEYS } from '../model/histories/journeys.ts';

test.each(Object.keys(JOURNEYS))('%s is finished by a rerun, wherever it is killed', async (name) => {
  expect(await faultsAfterKills(await JOURNEYS[name]())).toEqual([]);
});
