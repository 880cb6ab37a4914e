import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { useLab } from '../lab/lab.ts';
import { installed, ROOT } from '../lab/package.ts';
import { inFolder } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '0');

test('from npm pack, the typed example builds a cluster, with the hardened overlay', async () => {
  await inFolder(ROOT, 'npm', 'pack', '--pack-destination', inject('scratch'));
  const archive = readdirSync(inject('scratch')).find((name) => name.endsWith('.tgz')) ?? '';
  const folder = await installed('packed', join(inject('scratch'), archive), '@types/node@20');
  const notices = readFileSync(join(folder, 'node_modules/garboard/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  expect(notices).toMatch(/^age-encryption .*^commander .*Permission is hereby granted.*^yaml /ms);
  const examples = join(folder, 'node_modules/garboard/examples');
  copyFileSync(join(examples, 'library.ts'), join(folder, 'library.ts'));
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  await inFolder(folder, join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'library.ts');
  const files = [lab.siteFile, join(examples, 'overlays/hardened.yaml')];
  expect(await inFolder(folder, process.execPath, 'library.js', ...files)).toBe('done, healthy\n');
  await inFolder(folder, 'node_modules/.bin/garboard', 'verify', ...files.flatMap((file) => ['-f', file]));
});
