import { expect, test } from 'vitest';
import { holdersOf, siteOf } from '../lab/checks.ts';
import { apiAnswers, vipOf } from '../lab/fitted-site.ts';
import { useLab } from '../lab/lab.ts';

const SPARES = ['spare1', 'spare2', 'spare3'];
const lab = useLab('--control-planes', '1', '--workers', '0', '--spare', String(SPARES.length));

async function applyWith(names: string[], ...flags: string[]) {
  const balancers = names.map((name) => ({ name, ip: lab.ips[name], roles: ['lb'] }));
  lab.edit({ api: { address: vipOf(lab) }, hosts: [siteOf(lab).hosts[0], ...balancers] });
  await lab.apply(...flags);
  await apiAnswers(lab, 'cp1');
}

/** How many hosts had the address after each of its moves. The lab's hosts share one clock. */
async function holderCounts() {
  const logs = await Promise.all(SPARES.map((host) => lab.ssh(host, 'cat /run/addresses')));
  const moves = logs.flatMap((log) => log.split('\n').filter((line) => line.includes(` ${vipOf(lab)}/`)));
  let holders = 0;
  return moves.sort().map((line) => (holders += line.includes('Deleted') ? -1 : 1));
}

// Of two holders that hear each other, that with the lower address gives way. So the new hosts have lower ones.
test('the only lb host is replaced, and two never hold the address', async () => {
  const watch = 'systemd-run --property StandardOutput=file:/run/addresses ip -oneline -tshort monitor address';
  await Promise.all(SPARES.map((host) => lab.ssh(host, watch)));
  await applyWith(['spare3']);
  await applyWith(['spare2'], '--allow', 'remove-host=spare3');
  expect(await holdersOf(lab, vipOf(lab), SPARES)).toEqual(['spare2']);
  expect(Math.max(...(await holderCounts()))).toBe(1);
});

test('nor do they when a second is added, or the holder of two is replaced', async () => {
  await applyWith(['spare1', 'spare2']);
  const [holder] = await holdersOf(lab, vipOf(lab), SPARES);
  await applyWith(
    SPARES.filter((name) => name !== holder),
    '--allow',
    `remove-host=${holder}`,
  );
  expect(await holdersOf(lab, vipOf(lab), SPARES)).toHaveLength(1);
  expect(Math.max(...(await holderCounts()))).toBe(1);
});
