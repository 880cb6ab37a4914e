import { expect, test, vi } from 'vitest';
import { reportError } from '../../../src/cli/output/report-error.ts';
import { GarboardError } from '../../../src/errors/error.ts';
import { EXIT } from '../../../src/errors/exit.ts';

function report(error: unknown, json = false) {
  const spies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write').mockReturnValue(true));
  const code = reportError(error, json);
  const [stdout, stderr] = spies.map((spy) => spy.mock.calls.map(([text]) => text).join(''));
  vi.restoreAllMocks();
  return { code, stdout, stderr };
}

const aborted = (cause?: unknown) => Object.assign(new Error('aborted', { cause }), { name: 'AbortError' });

test('an error shows its cause, evidence and fix on standard error, and sets the exit code', () => {
  const details = { evidence: 'one\n\u001b[2Jtwo', fix: 'Wait\u0007.', exitCode: EXIT.locked };
  expect(report(new GarboardError('locked', 'cp1 is locked', details))).toEqual({
    code: 5,
    stdout: '',
    stderr: 'error: cp1 is locked\n    one\n    two\n  fix: Wait.\n  code: locked\n',
  });
});

test("a unit's log loses its secrets and keeps its causes, in text and JSON", () => {
  const evidence = 'FLAG: --client-secret="a \\" b" --v=2\nGet https://ops:hunter2@mirror/x\nno token: timed out';
  const masked = 'FLAG: --client-secret=(masked) --v=2\nGet https://ops:(masked)@mirror/x\nno token: timed out';
  const { stdout, stderr } = report(new GarboardError('timeout', 'not healthy', { evidence }), true);
  expect(JSON.parse(stdout)).toEqual({ error: { code: 'timeout', message: 'not healthy', evidence: masked } });
  expect(stderr.replaceAll('    ', '')).toBe(`error: not healthy\n${masked}\n  code: timeout\n`);
});

test('an aborted wait is reported by its reason', () => {
  expect(report(aborted(new GarboardError('interrupted', 'interrupted'))).stderr).toBe(
    'error: interrupted\n  code: interrupted\n',
  );
  expect(report(aborted()).stderr).toContain('aborted');
});

test("the system's refusal is no bug, and anything else is one, with its stack", () => {
  const system = report(Object.assign(new Error('ENOSPC: no space left'), { syscall: 'write' }), true);
  expect(system).toMatchObject({ code: 1, stderr: 'error: ENOSPC: no space left\n  code: system\n' });
  expect(JSON.parse(system.stdout).error.code).toBe('system');
  const bug = report(new TypeError('oops'), true);
  expect(bug).toMatchObject({ code: 1, stderr: expect.stringMatching(/bug in garboard\.\nTypeError: oops\n +at /) });
  expect(JSON.parse(bug.stdout).error.code).toBe('bug');
});
