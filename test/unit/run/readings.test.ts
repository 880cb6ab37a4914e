import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Readings } from '../../../src/observe/readings.ts';
import { LoginPool } from '../../../src/ssh/pool.ts';

const KEPT_OPEN = 56;

/** Hosts that take their logins from one pool, as connections do. */
function fleetOf(size: number) {
  const [pool, open, logins] = [new LoginPool(), new Set<string>(), [] as string[]];
  const hostNamed = (name: string) => {
    const login = { logOut: () => void open.delete(name) };
    const inspect = async () => {
      pool.noteWanted(login);
      if (!open.has(name)) logins.push(name);
      open.add(name);
      pool.noteOpen(login);
      await turn();
      pool.noteIdle(login);
      return { state: { name } };
    };
    return { name, inspect };
  };
  const hosts = Array.from({ length: size }, (_, index) => hostNamed(`w${index}`));
  return { hosts, logins, readings: new Readings((host) => host, String) };
}

test.each([60, 200])('another pass over %i hosts logs in only where the login was closed', async (size) => {
  const { hosts, logins, readings } = fleetOf(size);
  await readings.readThoroughly(hosts, undefined);
  expect(logins.splice(0)).toHaveLength(size);
  for (let pass = 0; pass < 2; pass++) {
    const reports = await readings.readThoroughly(hosts, undefined);
    expect(logins.splice(0)).toHaveLength(size - KEPT_OPEN);
    expect([...reports]).toEqual(hosts.map(({ name }) => [name, { state: { name } }]));
  }
});
