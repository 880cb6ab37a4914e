import { expect, test } from 'vitest';
import { renderHost } from '../../../src/desired/host.ts';
import { expectConverges, idsOf } from '../../model/expectations.ts';
import { clusterWith, etcdOnly, worker } from '../render/fixtures.ts';
import { blankWith, installedWith, type Keys, siteWith } from './settings.ts';

const LAYOUT = { cp1: 'ce', w1: 'w' };
const pool = (...addresses: string[]) => ({ loadBalancer: { addresses } });
const INSTALLED = await installedWith(LAYOUT, pool('192.0.2.200/29'));

async function changed(keys: Keys) {
  const scenario = INSTALLED.clone();
  scenario.site = await siteWith(LAYOUT, keys);
  return scenario;
}

test('a pool that grows gives no warning, and restarts no keepalived', async () => {
  const scenario = await changed(pool('192.0.2.192/28'));
  expect((await scenario.plan()).warnings).toEqual([]);
  const ids = (await scenario.apply()).shown.flatMap(idsOf).join();
  expect(ids.match(/garboard-(allocator|speaker|vrrp)/g)?.sort()).toEqual([
    'garboard-allocator',
    'garboard-speaker',
    'garboard-speaker',
  ]);
});

test('the plan names the addresses that leave the pool', async () => {
  expect((await (await changed(pool('192.0.2.201-192.0.2.204'))).plan()).warnings).toEqual([
    expect.stringContaining('192.0.2.200, 192.0.2.205-192.0.2.207'),
  ]);
});

test('without the key, the plan warns, and the units and objects go', async () => {
  const scenario = await changed({});
  expect((await scenario.plan()).warnings).toEqual([expect.stringContaining('192.0.2.200-192.0.2.207')]);
  const ids = (await scenario.clone().apply()).shown.flatMap(idsOf);
  expect(ids.filter((id) => /delete:.*(allocator|speaker|service-addresses)/.test(id))).toHaveLength(9);
  await expectConverges(scenario);
});

test("the plan warns of a cloud's controller, which may serve the same Services", async () => {
  const scenario = await blankWith(LAYOUT, { ...pool('192.0.2.200'), cloudProvider: {} });
  expect((await scenario.plan()).warnings).toContainEqual(expect.stringContaining('cloudProvider'));
});

test("a holder's firewall passes VRRP from the cluster, and what the site does not deny to the pool", () => {
  const firewall = { clusterSources: ['192.0.2.0/24'], deny: [{ port: 23 }] };
  const cluster = clusterWith({ ...pool('192.0.2.200/29', '2001:db8::200'), firewall });
  const rulesOn = (host: typeof worker) => {
    const { content } = renderHost(cluster, host).files.get('/etc/garboard/firewall/rules.nft');
    return 'text' in content
      ? content.text.match(/(?<=^ {4})[^#\n]*(l4proto 112|ip6? daddr|dport 23 )[^#\n]*(?= #)/gm)
      : [];
  };
  expect(rulesOn(worker)).toEqual([
    'ip saddr { 192.0.2.0/24 } meta l4proto 112 accept',
    'tcp dport 23 drop',
    'ip daddr 192.0.2.200-192.0.2.207 accept',
    'ip6 daddr 2001:db8::200 accept',
    'meta l4proto 112 drop',
  ]);
  expect(rulesOn(etcdOnly)).toEqual(['tcp dport 23 drop']);
});
