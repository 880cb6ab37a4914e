import { readFile } from 'node:fs/promises';
import { STATE } from '../../../cluster/paths.ts';
import { tool } from '../../core/tool.ts';

export const mainPidOf = async (unit: string): Promise<string> =>
  (await tool('systemctl', ['show', '--property', 'MainPID', '--value', `${unit}.service`])).trim();

/** It runs on the files with which it was last healthy, so a restart brings in no half-made change. */
export async function isSettled(unit: string): Promise<boolean> {
  const [started, healthy] = await Promise.all(
    ['started', 'healthy/digest'].map((name) => readFile(`${STATE}/units/${unit}/${name}`, 'utf8').catch(() => '')),
  );
  return started !== '' && started === healthy;
}
