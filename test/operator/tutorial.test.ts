import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, inFolder, run } from '../lab/process.ts';
import { ROOT, samplesIn } from '../unit/project/samples.ts';

const NEXT = '=== the next block ===';

/** The lines that the page shows stand somewhere in the output, and `…` for anything within a line. */
const patternOf = (line: string) => new RegExp(line.replace(/[.*+?^${}()|[\]\\]/g, '\\$&').replaceAll(' … ', '.*'));

test('the tutorial does what it says, block by block in one shell', async () => {
  const checkout = mkdtempSync(join(tmpdir(), 'garboard-tutorial-'));
  onTestFinished(async () => {
    await run(process.execPath, [CLI, 'lab', 'down', join(checkout, '.lab')]);
    rmSync(checkout, { recursive: true });
  });
  for (const path of (await inFolder(ROOT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard'))
    .trim()
    .split('\n'))
    cpSync(join(ROOT, path), join(checkout, path));
  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  // Or npm start would install the packages again, through that link.
  utimesSync(join(checkout, 'package-lock.json'), 0, 0);

  const blocks = samplesIn(readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8')).filter(
    ({ form }) => form === 'fenced',
  );
  const steps = blocks.flatMap(({ language, text }, index) => {
    const next = blocks[index + 1];
    return language === 'sh' ? { text, shown: next?.language === 'text' ? next.text.trim().split('\n') : [] } : [];
  });
  const script = ['exec 2>&1; set -e; shopt -s expand_aliases', ...steps.map(({ text }) => `${text}echo '${NEXT}'`)];
  const { code, stdout } = await run('bash', ['-c', script.join('\n')], { cwd: checkout });
  const outputs = stdout.split(NEXT);
  expect(code, outputs.at(-1)).toBe(0);
  expect(steps.flatMap(({ shown }) => shown).length).toBeGreaterThan(10);
  for (const [index, { shown }] of steps.entries())
    for (const line of shown) expect(outputs[index]).toMatch(patternOf(line));
});
