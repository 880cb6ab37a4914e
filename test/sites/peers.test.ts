import { expect, test } from 'vitest';
import { naturalOrder } from '../../src/util/compare.ts';
import { useLab } from '../lab/lab.ts';

const WORKERS = ['w1', 'w2', 'w3', 'w4', 'w5', 'w6'];
const lab = useLab('--control-planes', '1', '--workers', String(WORKERS.length), '--kubernetes', '1.33.4');
/** Less than a kubelet, and far more than all scripts and files. */
const BINARY_BYTES = 20e6;

const METER = `nft 'table inet tally {
  counter operator {}
  counter peer {}
  chain input { type filter hook input priority -300; tcp dport 22 counter name operator; tcp sport 7454 counter name peer; }
}'`;
const WALL = `nft 'table inet wall { chain input { type filter hook input priority 0; tcp dport 7454 drop; }; }'`;

const onWorkers = (script: string) => Promise.all(WORKERS.map((host) => lab.ssh(host, script)));

/** Whence each worker got binaries since the last look. */
async function sources() {
  const meters = await onWorkers('nft --json reset counters table inet tally');
  return meters.map((text) =>
    JSON.parse(text)
      .nftables.filter(({ counter }) => counter?.bytes > BINARY_BYTES)
      .map(({ counter }) => counter.name)
      .join(),
  );
}

test('where a firewall blocks the port, every worker gets its binaries from the operator', async () => {
  await onWorkers(`${METER}\n${WALL}`);
  lab.edit({ firewall: { driver: 'nftables' } });
  await lab.apply();
  expect(await sources()).toEqual(WORKERS.map(() => 'operator'));
});

test("in an upgrade, four workers pass the binaries on through garboard's own firewall, and then stop listening", async () => {
  await onWorkers('nft delete table inet wall');
  lab.edit({ versions: { kubernetes: '1.34.3' }, upgrade: { maxUnavailable: 3 } });
  await lab.apply();
  expect((await sources()).sort(naturalOrder)).toEqual([
    'operator',
    'operator',
    'operator',
    'operator',
    'peer',
    'peer',
  ]);
  expect(await onWorkers('ss -Hltn sport = :7454')).toEqual(WORKERS.map(() => ''));
  await lab.expectConverged();
});
