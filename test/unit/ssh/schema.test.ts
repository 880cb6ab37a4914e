import { expect, test } from 'vitest';
import { hostSsh } from '../../../src/schema/ssh-schema.ts';

test.each(['jump', 'ops@192.0.2.1:2222', 'ops@[2001:db8::1]:22', '2001:db8::1', 'none'])('bastion: %s', (bastion) => {
  expect(hostSsh.parse({ bastion })).toEqual({ bastion });
});

test.each(['', 'ops@', 'jump:0', 'a,b', '-v', '%h', 'jump; id', false])('bastion: %j is refused', (bastion) => {
  expect(hostSsh.safeParse({ bastion }).error?.issues).toMatchObject([{ path: ['bastion'] }]);
});

test('a sudo password that is written out is printed as a variable', () => {
  expect(JSON.stringify(hostSsh.parse({ sudoPassword: 'plain' }))).toBe('{"sudoPassword":"${SUDO_PASSWORD}"}');
});
