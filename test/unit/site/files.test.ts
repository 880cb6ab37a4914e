import { join } from 'node:path';
import { expect, test } from 'vitest';
import { causes, folder, reportOn, SITE } from './helpers.ts';

test('files that cannot be read are problems, in the order given', async () => {
  expect(await reportOn([join(folder, 'nowhere.yaml'), `${folder}/.`, '/dev/zero'])).toEqual([
    'nowhere.yaml:1:1: there is no such file\n  fix: Name the site file with -f, or write one with garboard init.',
    '.:1:1: this is a directory\n  fix: Name the site file in it.',
    '/dev/zero:1:1: the file is larger than the limit of 8 MiB\n  fix: Check that -f names a site file.',
  ]);
});

const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join('\n');

test.each([
  ['nothing', '', '1:1: the file is empty'],
  ['only comments', '# soon\n---\n', '1:1: the file is empty'],
  ['binary data', Buffer.from([0x7f, 0x45, 0x4c, 0x46, 0, 0xff]), '1:5: the file is not UTF-8 text'],
  ['UTF-16', Buffer.from(`\uFEFF${SITE}`, 'utf16le'), '1:1: the file is not UTF-8 text'],
  ['Latin-1', Buffer.from(`${SITE}# café`, 'latin1'), '8:6: the file is not UTF-8 text'],
  ['a list', '- a\n', '1:1: this must be a map of keys'],
  ['a tab', `${SITE}ssh:\n\tuser: ops\n`, '9:1: a tab indents this line'],
  ['a no-break indent', `${SITE}ssh:\n\u00a0\u00a0user: ops\n`, '9:1: a no-break space indents this line'],
  ['two documents', `${SITE}---\nname: b\n`, '8:1: a second YAML document starts here'],
  ['an open quote', `${SITE}ssh:\n  user: "ops`, '9:13: this is not valid YAML: Missing closing "quote'],
  ['a bare variable in braces', `${SITE}ssh: { user: \${U} }`, '8:14: inside { } or [ ], YAML misreads a bare ${…}'],
  ['a tag', `${SITE}ssh: { user: !vault x }`, '8:8: ssh.user: YAML tags are not supported'],
  [
    'a circular alias',
    `${SITE}ssh: &s { user: *s }`,
    '8:11: ssh.user: the alias "*s" has no anchor that ends before it in this file',
  ],
  ['deep brackets', '['.repeat(100_000), '1:33: maps and lists nest deeper than the limit of 32 levels'],
  ['deep dashes', '- '.repeat(100_000), '1:65: maps and lists nest deeper than the limit of 32 levels'],
  [
    'an alias bomb',
    `a0: &a0 x\n${bomb}`,
    '8:15: with its aliases written out, the file is larger than the limit of 8 MiB',
  ],
  ['too many bytes', '#'.repeat(8 * 1024 * 1024 + 1), '1:1: the file is larger than the limit of 8 MiB'],
])('a file with %s is one problem', async (_, content, cause) => {
  expect(await causes(content)).toEqual([`site.yaml:${cause}`]);
});

test('an unreadable file makes no key missing, and hides no unknown key in another', async () => {
  expect(await causes(['', 'nmae: prod'])).toEqual([
    'site.yaml:1:1: the file is empty',
    'env/over.yaml:1:1: nmae: unknown key "nmae"',
  ]);
});
