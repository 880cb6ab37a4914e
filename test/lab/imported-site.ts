import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { siteOf } from './checks.ts';
import type { TestLab } from './lab.ts';

/** The imported file takes the place of the lab's, as it was printed. An overlay has what only the lab knows. */
export async function expectImportToWork(
  lab: TestLab,
  format: string,
  files: Record<string, string>,
  ...flags: string[]
) {
  const { versions, artifacts, ssh, components } = siteOf(lab);
  const [folder, overlay] = [join(lab.directory, format), join(lab.directory, 'lab-overlay.yaml')];
  writeFileSync(overlay, stringify({ name: 'lab', versions, artifacts, ssh, components }));
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const { stdout } = await lab.succeed('import', format, folder, ...flags);
  expect(stdout).not.toContain('${');
  writeFileSync(lab.siteFile, stdout);
  await lab.apply('-f', overlay);
  expect(await lab.json(0, '-f', overlay, 'verify')).toMatchObject({ ok: true });
  expect(await lab.json(0, '-f', overlay, 'plan', '--detailed-exitcode')).toMatchObject({ steps: [] });
}
