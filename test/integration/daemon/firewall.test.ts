import { mkdtempSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { FIREWALL_UNIT, firewall } from '../../../src/components/firewall/firewall.ts';
import { wasFlushed } from '../../../src/daemon/repair/firewall.ts';
import { exec } from '../../../src/system/exec.ts';
import { clusterWith, controlPlane, partOf } from '../../unit/render/fixtures.ts';

/** How nft lists a control-plane host's table, in a namespace of its own: as loaded, and after a flush. */
async function listings(settings: Record<string, object>, ufwPeers?: string[]) {
  const folder = mkdtempSync(join(inject('scratch'), 'firewall-'));
  const { inputs } = partOf(firewall, clusterWith(settings), { ...controlPlane, ufwPeers });
  for (const { path, content } of inputs)
    if (content.kind === 'text' && path.endsWith('.nft'))
      writeFileSync(join(folder, basename(path)), content.text.replaceAll(dirname(path), folder));
  const script = `for file in "$0"/{rules,ufw}.nft; do [[ ! -e $file ]] || nft -f "$file"; done
nft list table inet "$1"; echo ---; nft flush table inet "$1"; nft list table inet "$1"`;
  return (await exec('unshare', ['--net', 'bash', '-ec', script, folder, FIREWALL_UNIT])).split('---');
}

test.for([
  ["the site's rules", { firewall: {} }, undefined],
  ['only the marks for ufw', {}, ['192.0.2.21']],
  ['both', { firewall: {} }, ['192.0.2.21']],
] as const)('a table with %s is loaded again only after a flush or its removal', async ([, settings, peers]) => {
  const [loaded, flushed] = await listings(settings, peers && [...peers]);
  expect([loaded, flushed, ''].map((listing) => wasFlushed(loaded, listing))).toEqual([false, true, true]);
});
