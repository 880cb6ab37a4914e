import type { Family } from '../../util/ip.ts';
import { jsonOf } from '../../util/json.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';
import { IP } from '../nftables/nft-text.ts';
import { iptables } from './iptables.ts';
import { foreignTables, iptablesChanges, type NftItem, nftablesChanges } from './pass-rules.ts';

/** Lets the cluster's traffic past the defaults of Docker, ufw and the host's own nftables.conf. `tables` is from `nft list tables`. */
export async function passOtherFirewalls(families: Family[], tables: string): Promise<void> {
  const refused: string[] = [];
  for (const family of families) {
    const listing = await tool(iptables(family), ['-w', '-S']).catch((error: Error) => {
      // A rule set that was translated from iptables keeps its names, but only nft can change it.
      if (error.message.includes('is incompatible')) refused.push(IP[family]);
      return '';
    });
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
    const changes = nftablesChanges(items, refused);
    if (changes.length === 0) continue;
    log('other-firewalls', `adding the rules that accept the cluster's traffic to the table ${table.join(' ')}`);
    await tool('nft', ['--json', JSON.stringify({ nftables: changes })]);
  }
}
