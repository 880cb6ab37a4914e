import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { inFolder } from './process.ts';

export const ROOT = join(import.meta.dirname, '../..');

/** A project of somebody else's, outside the checkout. */
export async function installed(name: string, ...packages: string[]) {
  const folder = join(inject('scratch'), name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  await inFolder(folder, 'npm', 'install', '--allow-git=all', ...packages);
  return folder;
}
