import { rm } from 'node:fs/promises';
import { CNI_GATE } from '../../cluster/network-daemon.ts';
import { CNI_CONFIG } from '../../cluster/paths.ts';
import { readIfPresent, writeAtomically } from '../../system/files.ts';

const FLANNELS = `${CNI_CONFIG}/10-flannel.conflist`;
/** containerd takes the first by name. */
const GATED = `${CNI_CONFIG}/05-garboard-flannel.conflist`;

/** Flannel writes its own file again at each start, so the gate goes into a copy. */
export async function gateFlannel(isWanted: boolean): Promise<void> {
  const text = isWanted ? await readIfPresent(FLANNELS) : undefined;
  if (text === undefined) return rm(GATED, { force: true });
  const network: { plugins: object[] } = JSON.parse(text);
  const gated = JSON.stringify({ ...network, plugins: [...network.plugins, { type: CNI_GATE }] }, null, 2);
  if ((await readIfPresent(GATED)) !== gated) await writeAtomically(GATED, gated);
}
