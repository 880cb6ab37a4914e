import { spawnSync } from 'node:child_process';
import { quote } from 'shlex';
import { expect, test } from 'vitest';
import { wrap } from '../../../src/ssh/input.ts';
import { MARK } from '../../../src/ssh/process.ts';

const run = (input: Buffer | string, env = {}) =>
  spawnSync('bash', ['-s'], {
    input,
    encoding: 'utf8',
    timeout: 10_000,
    killSignal: 'SIGKILL',
    env: { ...process.env, ...env },
  });

test.each(['C', 'C.UTF-8'])('in the locale %s, a script keeps its text and its whole payload', (LC_ALL) => {
  const text = 'größe \x01\x7f \\ "$HOME" `id` \'\n\n';
  const payload = 'echo not a command\n';
  const { stdout, status } = run(wrap(`printf %s ${quote(text)}; cat; (exit 7)`) + payload, { LC_ALL });
  expect([stdout, status]).toEqual([`${MARK}\n${text}${payload}`, 7]);
});

test('a script that is cut short anywhere does nothing', () => {
  const whole = Buffer.from(wrap('echo first\necho second'));
  const outputs = Array.from({ length: whole.length - 1 }, (_, length) => run(whole.subarray(0, length)).stdout);
  expect(new Set(outputs)).toEqual(new Set(['']));
});
