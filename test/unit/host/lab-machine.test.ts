import { expect, test } from 'vitest';
import { requireLinuxRoot } from '../../../src/lab/layout.ts';

test.each([
  ['darwin', 0, 'lab-needs-linux', 'virtual machine'],
  ['darwin', 501, 'lab-needs-linux', 'virtual machine'],
  ['linux', 1000, 'lab-needs-root', 'sudo'],
])('on %s as user %i the lab says what it needs', (platform, uid, code, fix) => {
  expect(() => requireLinuxRoot(platform, uid)).toThrow(
    expect.objectContaining({ code, fix: expect.stringContaining(fix) }),
  );
});

test('root on Linux may run the lab', () => {
  expect(() => requireLinuxRoot('linux', 0)).not.toThrow();
});
