import { expect, test } from 'vitest';
import { explainFailure, isThrottled } from '../../../src/ssh/failures.ts';
import { Sudo } from '../../../src/ssh/sudo.ts';

const REFUSED = 'ssh: connect to host cp1 port 22: Connection refused';
const DENIED = 'ops@cp1: Permission denied (publickey).';

test.each([
  [`Welcome\r\n${REFUSED}\r\n`, REFUSED],
  ['', expect.stringMatching(/cp1.*lost/)],
  [`${DENIED}\r\n`, expect.stringMatching(/^ops@cp1: Permission denied \(publickey\)\. .*ssh-agent.*$/)],
  [`Use of sudo is logged.\n${REFUSED}\n`, REFUSED],
  ['Connection to UNKNOWN port 65535 timed out\n', 'Connection to cp1 timed out'],
  [
    'Received disconnect from 192.0.2.11 port 22:2: Too many authentication failures\r\nDisconnected\r\n',
    expect.stringMatching(/^cp1 .*IdentitiesOnly yes.*$/),
  ],
  [
    'No host key is known for cp1.\r\nHost key verification failed.\r\n',
    'No host key is known for cp1. Host key verification failed.',
  ],
])('%j becomes one line', (stderr, message) => {
  expect(explainFailure('cp1', stderr)).toMatchObject({ code: 'unreachable', hostKeyChanged: false, message });
});

test.each([
  ['bash: line 1: sudo: command not found\n', /^bash: line 1: sudo: command not found \(.*root/],
  ['sudo: Ein Passwort ist notwendig\n', /^sudo: Ein Passwort ist notwendig \(.*ssh.sudoPassword/],
  ['sudo: unable to resolve host cp1\nSorry, ops is not allowed\n', /^sudo .*: Sorry, ops is not/],
])('what sudo says in %j gets a fix', (stderr, message) => {
  expect(new Sudo(undefined, 1).explain(stderr).message).toMatch(message);
});

test('a changed host key is marked, with both fingerprints', () => {
  const stderr = '@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\r\nThe key is\nSHA256:n+e/w.\r\nfailed.\r\n';
  expect(explainFailure('cp1', stderr, ['SHA256:a', 'SHA256:b'])).toMatchObject({
    hostKeyChanged: true,
    message: expect.stringMatching(/cp1.*SHA256:a.*SHA256:b.*SHA256:n\+e\/w$/),
  });
  expect(explainFailure('cp1', stderr).message).toMatch(/from \w[^:]* to SHA256:n\+e\/w$/);
});

test('only a login that sshd dropped is worth another try', () => {
  const outputs = ['kex_exchange_identification: read', 'Connection closed by 192.0.2.11 port 22', REFUSED, DENIED];
  expect(outputs.map(isThrottled)).toEqual([true, true, false, false]);
});
