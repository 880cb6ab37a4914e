import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { type Call, commandOf, scriptOf } from '../../src/host/script.ts';
import { tryExec } from '../../src/system/exec.ts';

const LIBRARY = readFileSync(new URL('../../src/host/scripts/credentials.sh', import.meta.url), 'utf8');
const FILE = '/var/lib/garboard/credentials.jsonl';

/** A command in a bash of its own, as a host runs it. */
const sent = (...call: Call) => commandOf(['bash', '-c', scriptOf(LIBRARY, '', [call])]);
const update = (add: string, drop = '') => sent('update_credentials', add, drop);

/** In a mount namespace whose /var/lib and /run are small and empty. */
async function onHost(...lines: string[]) {
  const setup = [
    'set -e',
    'mount -t tmpfs -o size=256k none /var/lib',
    'mount -t tmpfs -o size=256k none /run',
    'mkdir /var/lib/garboard && touch /var/lib/garboard/record.json',
  ];
  const { code, stdout } = await tryExec('unshare', ['--mount', 'bash'], { input: [...setup, ...lines].join('\n') });
  return { code, lines: stdout.split('\n').filter(Boolean) };
}

test('callers that meet lose no line, and the file is private', async () => {
  const wanted = Array.from({ length: 30 }, (_, index) => JSON.stringify({ index, text: `$(id) 'é\\n" %s` }));
  const { lines } = await onHost(
    ...wanted.map((line) => `${update(line)} &`),
    'wait',
    sent('read_credentials'),
    `stat -c %a ${FILE}`,
  );
  expect(lines.sort()).toEqual([...wanted, '600'].sort());
});

test('a line is kept once, and only those that are named are dropped', async () => {
  expect(await onHost(update('a\nb\nc'), update('b\nd', 'a\nc'), `cat ${FILE}`)).toEqual({
    code: 0,
    lines: ['b', 'd'],
  });
});

test.each([
  ['full', '! cat /dev/zero > /var/lib/filler', 'rm /var/lib/filler'],
  ['read-only', 'mount -o remount,ro /var/lib', 'mount -o remount,rw /var/lib'],
])('a line waits in memory while the disk is %s', async (_, fault, repair) => {
  const during = [update('a'), fault, update('b'), `cat ${FILE}`, 'echo -', sent('read_credentials')];
  const after = [repair, update(''), 'echo -', `cat ${FILE}`, 'ls /run/garboard'];
  expect(await onHost(...during, ...after)).toEqual({ code: 0, lines: ['a', '-', 'a', 'a', 'b', '-', 'a', 'b'] });
});

test.each([
  ['has no room at all', 'mount -o remount,ro /var/lib; mount -o remount,ro /run'],
  ['has been cleaned', 'rm /var/lib/garboard/record.json'],
])('a host that %s says that it failed', async (_, fault) => {
  expect((await onHost(fault, `${update('a')} || echo failed`, sent('read_credentials'))).lines).toEqual(['failed']);
});
