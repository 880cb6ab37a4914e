import { GarboardError } from '../errors.ts';
import { lastLines } from '../system/exec.ts';

/** garboard cannot work on the host, so nothing is known about it. */
export class Unreachable extends GarboardError {
  readonly hostKeyChanged: boolean;

  constructor(reason: string, hostKeyChanged = false) {
    super('unreachable', reason, { fix: 'Check the host and the way to it, and run the command again.' });
    this.hostKeyChanged = hostKeyChanged;
  }

  get refusedLogin(): boolean {
    return /Permission denied \(/.test(this.message);
  }
}

/** Turns what OpenSSH, sudo or the login shell printed into one line that names the cause. */
export function explainFailure(address: string, stderr: string, knownKeys: string[] = []): Unreachable {
  if (hostKeyChanged(stderr)) {
    const offered = /SHA256:[\w+/]+/.exec(stderr)?.[0];
    return new Unreachable(
      `the host key of ${address} has changed from ${knownKeys.join(' or ') || 'the known one'} to ${offered}`,
      true,
    );
  }
  const lines = stderr.replaceAll('\r', '').trim();
  const sudo = lines.split('\n').findLast((line) => /sudo/.test(line));
  if (sudo)
    return new Unreachable(`${sudo} (the SSH user must be root, or have sudo with no password and no requiretty)`);
  const last = lastLines(lines, /Host key verification failed/.test(lines) ? 2 : 1).replace('\n', ' ');
  if (/Permission denied/.test(last))
    return new Unreachable(`${last} (garboard asks for no password: use a key, in an agent if it has a passphrase)`);
  return new Unreachable(last || `the SSH connection to ${address} was lost`);
}

export const hostKeyChanged = (stderr: string): boolean => stderr.includes('REMOTE HOST IDENTIFICATION HAS CHANGED');

/** sshd turns logins away when too many start at once. */
export const isThrottled = (stderr: string): boolean =>
  /kex_exchange_identification|Connection (closed|reset) by/.test(stderr);
