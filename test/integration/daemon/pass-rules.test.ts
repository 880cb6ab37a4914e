import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { nftablesChanges } from '../../../src/daemon/repair/pass-rules.ts';
import { exec } from '../../../src/system/exec.ts';

/** The rules of the table's first chain, once nft has made the changes in a namespace of its own. */
async function passing(table: string, refused: string[] = []) {
  const file = join(mkdtempSync(join(inject('scratch'), 'pass-')), 'rules.nft');
  writeFileSync(file, table);
  const after = (script: string, ...words: string[]) =>
    exec('unshare', ['--net', 'bash', '-ec', `nft -f "$0"; ${script}`, file, ...words]);
  const changes = nftablesChanges(JSON.parse(await after('nft --json --terse list ruleset')).nftables, refused);
  const listing = await after('nft --json "$1"; nft list ruleset', JSON.stringify({ nftables: changes }));
  const [, rules] = /policy \w+;\n(.*?)\n\t}/s.exec(listing);
  return rules.split('\n').map((rule) => (rule.includes('garboard-pass') ? 'pass' : rule.trim()));
}

const jumpingTo = (policy: string, rest: string) =>
  `table inet own { chain input { type filter hook input priority 0; policy ${policy}; jump rest; }; chain rest { ${rest}; }; }`;

test.for(['accept', 'drop'])(
  'with the policy %s, the rule precedes a jump that only logs and drops',
  async (policy) => {
    expect(await passing(jumpingTo(policy, 'limit rate 2/minute log; counter reject'))).toEqual(['pass', 'jump rest']);
  },
);

test("the rule follows a jump to the administrator's own rules", async () => {
  expect(await passing(jumpingTo('drop', 'ip saddr 198.51.100.1 drop'))).toEqual(['jump rest', 'pass']);
});

test("a chain with one of iptables' names is changed only if iptables refuses its table", async () => {
  const rule = 'ct state established accept';
  const table = `table ip filter { chain INPUT { type filter hook input priority 0; policy drop; ${rule}; }; }`;
  expect(await passing(table, ['ip6'])).toEqual([rule]);
  expect(await passing(table, ['ip'])).toEqual([rule, 'pass']);
});
