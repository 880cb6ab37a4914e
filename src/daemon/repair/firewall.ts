import { readIfPresent } from '../../system/files.ts';
import { log } from '../log.ts';
import { ask, tool } from '../tool.ts';

/** `components/firewall/firewall.sh` keeps there how nft listed its table. It is empty where the host has none. */
const LOADED = '/run/garboard-firewall.loaded';

/** Loads the site's firewall again after a flush. Other edits are drift, for `plan` to show. A unit that was stopped is left alone. */
export async function repairFirewall(unit: string): Promise<void> {
  if (!(await readIfPresent(LOADED))) return;
  if ((await ask('nft', ['list', 'table', 'inet', 'garboard-firewall'])).includes('iif "lo" accept')) return;
  if ((await ask('systemctl', ['is-active', `${unit}.service`])).trim() !== 'active') return;
  log('firewall', "something removed the site's rules: loading them again");
  await tool('systemctl', ['reload', `${unit}.service`]);
}
