import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import script from '../../src/components/names/names.sh?raw';
import { tryExec } from '../../src/system/exec.ts';

const OWN = '203.0.113.21 w1.example.com w1\n';
const marked = (lines: string) => `# BEGIN garboard\n${lines}# END garboard\n`;
const LOCALHOST = '127.0.0.1\tlocalhost\n';
const IPV6 = '\n# For IPv6\n::1 localhost ip6-localhost\n';

/** The script as it is installed, with a scratch folder in place of /etc. */
function hostWith(original: string) {
  const folder = mkdtempSync(join(inject('scratch'), 'names-'));
  const [hosts, lines] = [join(folder, 'hosts'), join(folder, 'lines')];
  writeFileSync(hosts, original, { mode: 0o640 });
  writeFileSync(lines, OWN);
  const moved = script.replace('HOSTS=/etc/hosts LINES_FILE=/etc/garboard/hosts', 'HOSTS=hosts LINES_FILE=lines');
  if (moved === script) throw new Error('the script names its files in another way');
  const run = async (verb: string) => (await tryExec('bash', ['-c', moved, 'names.sh', verb], { cwd: folder })).code;
  return { folder, hosts, lines, run, text: () => readFileSync(hosts, 'utf8') };
}

test.each([
  ['nothing of its own', LOCALHOST + IPV6, LOCALHOST + marked(OWN) + IPV6],
  ['no localhost', '192.0.2.5 nas\n', `${marked(OWN)}192.0.2.5 nas\n`],
  [
    'its name at 127.0.1.1',
    `${LOCALHOST}127.0.1.1\tw1\n${IPV6}`,
    `${LOCALHOST}${marked(OWN)}# Hidden by garboard: 127.0.1.1\tw1\n${IPV6}`,
  ],
  [
    'that line first, in capitals, with another name and a comment',
    `127.0.1.1 W1 old.lan # was w2\n${LOCALHOST}`,
    `# Hidden by garboard: 127.0.1.1 W1 old.lan # was w2\n${LOCALHOST}${marked(`${OWN}127.0.1.1 old.lan\n`)}`,
  ],
  ['another name at 127.0.1.1', `${LOCALHOST}127.0.1.1 w10 # w1\n`, `${LOCALHOST}${marked(OWN)}127.0.1.1 w10 # w1\n`],
  [
    'special characters',
    `${LOCALHOST}# $(id) \`id\` %s \\n "a" 'b' *\n`,
    `${LOCALHOST}${marked(OWN)}# $(id) \`id\` %s \\n "a" 'b' *\n`,
  ],
  ['blank lines at its end', `${LOCALHOST}${IPV6}\n\n`, `${LOCALHOST}${marked(OWN)}${IPV6}\n\n`],
  ['nothing at all', '', marked(OWN)],
])('a file with %s gets the lines once, and is given back as it was', async (_what, original, applied) => {
  const { run, text, hosts, folder } = hostWith(original);
  expect(await run('check')).toBe(1);
  expect([await run('apply'), text()]).toEqual([0, applied]);
  const { ino } = statSync(hosts);
  expect([await run('check'), await run('apply'), text(), statSync(hosts).ino]).toEqual([0, 0, applied, ino]);
  expect([await run('undo'), text()]).toEqual([0, original]);
  expect([await run('undo'), text()]).toEqual([0, original]);
  expect(statSync(hosts).mode & 0o777).toBe(0o640);
  expect(readdirSync(folder)).toEqual(['hosts', 'lines']);
});

test('other lines replace the former, bring back what those hid, and leave what was added by hand', async () => {
  const { run, text, hosts, lines } = hostWith(`${LOCALHOST}127.0.1.1 w1\n`);
  await run('apply');
  writeFileSync(hosts, `${text()}192.0.2.9 by-hand`);
  writeFileSync(lines, '192.0.2.5 registry\n');
  expect([await run('check'), await run('apply')]).toEqual([1, 0]);
  expect(text()).toBe(`${LOCALHOST}${marked('192.0.2.5 registry\n')}127.0.1.1 w1\n192.0.2.9 by-hand\n`);
});

test('with the last mark deleted, no line after the first is lost', async () => {
  const { run, text } = hostWith(`${LOCALHOST}# BEGIN garboard\n${OWN}192.0.2.9 by-hand\n`);
  expect([await run('undo'), text()]).toEqual([0, `${LOCALHOST}${OWN}192.0.2.9 by-hand\n`]);
});

test.each([
  ['deleted', (path: string) => rmSync(path)],
  ['emptied', (path: string) => writeFileSync(path, '')],
])("with the site's lines %s, it fails and leaves the file alone, and can still undo", async (_how, damage) => {
  const { run, text, lines } = hostWith(LOCALHOST + IPV6);
  await run('apply');
  const applied = text();
  damage(lines);
  expect([await run('apply'), text()]).toEqual([1, applied]);
  expect([await run('undo'), text()]).toEqual([0, LOCALHOST + IPV6]);
});
