import type { Family } from '../../util/ip.ts';
import { jsonOf } from '../../util/json.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';
import { iptables } from './iptables.ts';
import { foreignTables, iptablesChanges, type NftItem, nftablesChanges } from './pass-rules.ts';

/** Lets the cluster's traffic past the defaults of Docker, ufw and the host's own nftables.conf. `tables` is from `nft list tables`. */
export async function passOtherFirewalls(families: Family[], tables: string): Promise<void> {
  for (const family of families) {
    const listing = await ask(iptables(family), ['-w', '-S']);
    // A host that is no Node may have no iptables.
    const changes = listing ? iptablesChanges(listing) : [];
    if (changes.length === 0) continue;
    log('other-firewalls', `placing the rules that accept the cluster's traffic in ${iptables(family)}`);
    const input = ['*filter', ...changes, 'COMMIT', ''].join('\n');
    await tool(`${iptables(family)}-restore`, ['-w', '--noflush'], { input });
  }
  for (const table of foreignTables(tables)) {
    const listing = await ask('nft', ['--json', '--terse', 'list', 'table', ...table]);
    const { nftables: items = [] }: { nftables?: NftItem[] } = jsonOf(listing) ?? {};
    const changes = nftablesChanges(items);
    if (changes.length === 0) continue;
    log('other-firewalls', `adding the rules that accept the cluster's traffic to the table ${table.join(' ')}`);
    await tool('nft', ['--json', JSON.stringify({ nftables: changes })]);
  }
}
