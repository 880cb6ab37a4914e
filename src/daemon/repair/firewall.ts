import { readIfPresent } from '../../system/files.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';

/** Loads the site's firewall again after a flush. Other edits are drift, for `plan` to show. A unit that was stopped is left alone. */
export async function repairFirewall(unit: string): Promise<void> {
  // `components/firewall/firewall.sh` names its table after the unit, and keeps its listing here if the host has one.
  if (!(await readIfPresent(`/run/${unit}.loaded`))) return;
  if ((await ask('nft', ['list', 'table', 'inet', unit])).includes('iif "lo" accept')) return;
  if ((await ask('systemctl', ['is-active', `${unit}.service`])).trim() !== 'active') return;
  log('firewall', "something removed the site's rules: loading them again");
  await tool('systemctl', ['reload', `${unit}.service`]);
}
