import { expect, test } from 'vitest';
import { statusLine } from '../../../src/cli/output/status-line.ts';
import { Scenario } from '../../model/scenario.ts';
import { STACKED } from '../../model/sites.ts';

test('a healthy cluster is OK, with its figures', async () => {
  const status = await (await Scenario.installed(STACKED)).status();
  expect(statusLine({ ...status, backup: { ...status.backup, ageSeconds: 0 } })).toBe(
    'OK: cluster prod is healthy | problems=0 hosts_reachable=5;;;0;5 members_up=3;;;0;3 certificate_days=364 backup_age=0s',
  );
});

test.each([
  [['w1'], /^WARNING: cluster prod is degraded: w1 .* hosts_reachable=4;;;0;5 members_up=3;/],
  [['cp3'], /^WARNING: .* members_up=2;;;0;3/],
  [['cp2', 'cp3'], /^CRITICAL: .* \(and \d+ more\) \| /],
  [Object.keys(STACKED), /^CRITICAL: .* hosts_reachable=0;;;0;5 members_up=0;;;0;\d$/],
])('with %j off', async (names, expected) => {
  const scenario = await Scenario.installed(STACKED);
  for (const name of names) scenario.datacenter.powerOff(name);
  expect(statusLine(await scenario.status())).toMatch(expected);
});

test('an alarm is critical', async () => {
  const scenario = await Scenario.installed(STACKED);
  scenario.datacenter.etcd.fillQuota();
  expect(statusLine(await scenario.status())).toMatch(/^CRITICAL: .*NOSPACE/);
});

test("a host's words add no line, bar or control character, and are cut short", async () => {
  const status = await (await Scenario.installed(STACKED)).status();
  const line = statusLine({ ...status, healthy: false, problems: [`a | b=1\u001b[2J ${'x'.repeat(900)}\nOK`] });
  expect(line.split('|')).toHaveLength(2);
  expect(line).not.toMatch(/\p{Cc}/u);
  expect(line.length).toBeLessThan(450);
});
