import { readIfPresent } from '../../system/files.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';

/** Loads the site's firewall again after a flush. Other edits are drift, for `plan` to show. A unit that was stopped is left alone. */
export async function repairFirewall(unit: string): Promise<void> {
  // `components/firewall/firewall.sh` names its table after the unit, and keeps its listing here if the host has one.
  const loaded = await readIfPresent(`/run/${unit}.loaded`);
  if (!loaded || !wasFlushed(loaded, await ask('nft', ['list', 'table', 'inet', unit]))) return;
  if ((await ask('systemctl', ['is-active', `${unit}.service`])).trim() !== 'active') return;
  log('firewall', "something removed the site's rules: loading them again");
  await tool('systemctl', ['reload', `${unit}.service`]);
}

/** A rule of each chain that the table may have. On a host with ufw and no `firewall`, it has only the second. */
const TELLING_RULES = ['iif "lo" accept', 'meta mark set'];

export const wasFlushed = (loaded: string, listing: string): boolean =>
  TELLING_RULES.some((rule) => loaded.includes(rule) && !listing.includes(rule));
