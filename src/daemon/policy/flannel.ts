import { rm } from 'node:fs/promises';
import { CNI_GATE } from '../../cluster/daemon/network-daemon.ts';
import { FLANNEL_CNI, GATED_FLANNEL_CNI } from '../../cluster/paths.ts';
import { readIfPresent, writeAtomically } from '../../system/files.ts';

/** Flannel writes its own file again at each start, so the gate goes into a copy. */
export async function gateFlannel(isWanted: boolean): Promise<void> {
  if (!isWanted) return rm(GATED_FLANNEL_CNI, { force: true });
  const gated = withGate(await readIfPresent(FLANNEL_CNI));
  if ((await readIfPresent(GATED_FLANNEL_CNI)) !== gated) await writeAtomically(GATED_FLANNEL_CNI, gated);
}

function withGate(text: string | undefined): string {
  if (text === undefined) return '';
  const network: { plugins: object[] } = JSON.parse(text);
  return JSON.stringify({ ...network, plugins: [...network.plugins, { type: CNI_GATE }] }, null, 2);
}
