import { join } from 'node:path';
import { expect, test } from 'vitest';
import { causes, folder, report, reportOn, SITE } from './helpers.ts';
import { problem, transcriptOf } from './wording.ts';

test('files that cannot be read are problems, in the order given', async () => {
  expect(await reportOn([join(folder, 'nowhere.yaml'), `${folder}/.`, '/dev/zero'])).toEqual([
    problem('nowhere.yaml:1:1', '-f', 'garboard init'),
    problem('.:1:1', 'directory'),
    problem('/dev/zero:1:1', '8 MiB', '-f'),
  ]);
});

const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join('\n');

const BAD_FILES = [
  ['nothing', '', problem('site.yaml:1:1', 'empty')],
  ['only comments', '# soon\n---\n', problem('site.yaml:1:1', 'empty')],
  ['binary data', Buffer.from([0x7f, 0x45, 0x4c, 0x46, 0, 0xff]), problem('site.yaml:1:5', 'UTF-8')],
  ['UTF-16', Buffer.from(`\uFEFF${SITE}`, 'utf16le'), problem('site.yaml:1:1', 'UTF-8')],
  ['Latin-1', Buffer.from(`${SITE}# café`, 'latin1'), problem('site.yaml:8:6', 'UTF-8')],
  ['a list', '- a\n', problem('site.yaml:1:1', 'map')],
  ['a tab', `${SITE}ssh:\n\tuser: ops\n`, problem('site.yaml:9:1', 'tab')],
  ['a no-break indent', `${SITE}ssh:\n\u00a0\u00a0user: ops\n`, problem('site.yaml:9:1', 'no-break')],
  ['two documents', `${SITE}---\nname: b\n`, problem('site.yaml:8:1', 'YAML', 'document')],
  ['an open quote', `${SITE}ssh:\n  user: "ops`, problem('site.yaml:9:13', 'YAML', 'quote')],
  ['a bare variable in braces', `${SITE}ssh: { user: \${U} }`, problem('site.yaml:8:14', 'YAML', '${')],
  ['a tag', `${SITE}ssh: { user: !vault x }`, problem('site.yaml:8:8: ssh.user', 'YAML', 'tags')],
  ['a circular alias', `${SITE}ssh: &s { user: *s }`, problem('site.yaml:8:11: ssh.user', '"*s"', 'anchor')],
  ['deep brackets', '['.repeat(100_000), problem('site.yaml:1:33', '32 levels')],
  ['deep dashes', '- '.repeat(100_000), problem('site.yaml:1:65', '32 levels')],
  ['an alias bomb', `a0: &a0 x\n${bomb}`, problem('site.yaml:8:15', '8 MiB')],
  ['too many bytes', '#'.repeat(8 * 1024 * 1024 + 1), problem('site.yaml:1:1', '8 MiB')],
];

test.each(BAD_FILES)('a file with %s is one problem', async (_, content, cause) => {
  expect(await causes(content)).toEqual([cause]);
});

test('the wording of a bad file is as reviewed', async () => {
  const transcript = await transcriptOf(BAD_FILES, async ([name, content]) => [name, await report(content)]);
  await expect(transcript).toMatchFileSnapshot('golden/bad-files.txt');
});

test('an unreadable file makes no key missing, and hides no unknown key in another', async () => {
  expect(await causes(['', 'nmae: prod'])).toEqual([
    problem('site.yaml:1:1', 'empty'),
    problem('env/over.yaml:1:1: nmae', '"nmae"'),
  ]);
});
