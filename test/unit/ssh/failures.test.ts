import { expect, test } from 'vitest';
import { explainFailure, isThrottled } from '../../../src/ssh/failures.ts';

const REFUSED = 'ssh: connect to host cp1 port 22: Connection refused';
const DENIED = 'ops@cp1: Permission denied (publickey).';
const SUDO_ADVICE = '(the SSH user must be root, or have sudo with no password and no requiretty)';

test.each([
  [`Welcome\r\n${REFUSED}\r\n`, REFUSED],
  ['', 'the SSH connection to cp1 was lost'],
  [`${DENIED}\r\n`, `${DENIED} (garboard asks for no password: use a key, in an agent if it has a passphrase)`],
  ['sudo: a password is required\n', `sudo: a password is required ${SUDO_ADVICE}`],
  ['bash: line 1: sudo: command not found\n', `bash: line 1: sudo: command not found ${SUDO_ADVICE}`],
  [
    'No host key is known for cp1.\r\nHost key verification failed.\r\n',
    'No host key is known for cp1. Host key verification failed.',
  ],
])('%j becomes one line', (stderr, message) => {
  expect(explainFailure('cp1', stderr)).toMatchObject({ code: 'unreachable', hostKeyChanged: false, message });
});

test('a changed host key is marked, with both fingerprints', () => {
  const stderr = '@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\r\nThe key is\nSHA256:n+e/w.\r\nfailed.\r\n';
  expect(explainFailure('cp1', stderr, ['SHA256:a', 'SHA256:b'])).toMatchObject({
    hostKeyChanged: true,
    message: 'the host key of cp1 has changed from SHA256:a or SHA256:b to SHA256:n+e/w',
  });
  expect(explainFailure('cp1', stderr).message).toContain('from the known one to');
});

test('only a login that sshd turned away is worth another try', () => {
  const outputs = ['kex_exchange_identification: read', 'Connection closed by 192.0.2.11 port 22', REFUSED, DENIED];
  expect(outputs.map(isThrottled)).toEqual([true, true, false, false]);
});
