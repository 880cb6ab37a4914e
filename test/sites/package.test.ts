import { expect, test } from 'vitest';
import { useLab } from '../lab/lab.ts';
import { installed, ROOT } from '../lab/package.ts';
import { inFolder } from '../lab/process.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');
test('from a git URL, the command builds a cluster and draws the run', async () => {
  const folder = await installed('cloned', `git+file://${ROOT}`);
  await inFolder(folder, 'node_modules/.bin/garboard', 'apply', '-f', lab.siteFile, '--yes', '--timeline', 'run.svg');
  expect(await inFolder(folder, 'cat', 'run.svg')).toMatch(/>cp1<.*>w1<.*class="critical/s);
  await lab.expectConverged();
});
