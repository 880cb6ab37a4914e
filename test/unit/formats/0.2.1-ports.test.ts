import { expect, test } from 'vitest';
import { listenersOf } from '../../../src/desired/ports.ts';
import { blankWith, installedWith, siteWith } from '../plan/settings.ts';

const LAYOUT = { cp1: 'ce', w1: 'w' };

test('a site whose API and etcd have the ports of later units is valid, and those units move', async () => {
  const keys = { api: { port: 7451 }, etcd: { clientPort: 7452, peerPort: 7453 } };
  const { site } = await installedWith(LAYOUT, keys);
  const portsOf = (unit: string) =>
    listenersOf(site, site.hosts[0]).flatMap((each) => (each.unit === unit ? each.port : []));
  expect([portsOf('garboard-upkeep'), portsOf('garboard-api-health')]).toEqual([[7551, 7552], [7553]]);
});

test('the API may have the number of a port on loopback, and etcd, which listens there too, may not', async () => {
  expect((await siteWith(LAYOUT, { api: { port: 7445 } })).api.port).toBe(7445);
  await expect(siteWith(LAYOUT, { etcd: { clientPort: 7445 } })).rejects.toThrow('1 problem');
});

test('a site that closes the ports of later units is valid, and the plan says what that costs', async () => {
  const deny = [{ port: '7000-8000/tcp' }];
  const closed = async (firewall: object) =>
    (await (await blankWith(LAYOUT, { firewall })).plan()).warnings.flatMap(
      (text) => /^(\w+) has port (\d+) closed/.exec(text)?.slice(1).join(' ') ?? [],
    );
  expect(await closed({ deny })).toEqual(['cp1 7451', 'cp1 7453']);
  expect(await closed({ deny: [{ ...deny[0], from: ['203.0.113.0/24'] }] })).toEqual([]);
});
