import { GarboardError } from '../errors/error.ts';
import { lastLines } from '../system/exec.ts';
import { unique } from '../util/lists.ts';

/** garboard cannot work on the host, so nothing is known about it. */
export class Unreachable extends GarboardError {
  readonly hostKeyChanged: boolean;

  constructor(reason: string, hostKeyChanged = false) {
    super('unreachable', reason, {
      fix: 'Check the host and the network connection to it, and run the command again.',
    });
    this.hostKeyChanged = hostKeyChanged;
  }

  /** By the host, or by a bastion on the way. */
  get wasDenied(): boolean {
    return /Permission denied \(|too many authentication failures/.test(this.message);
  }

  get refusedLogin(): boolean {
    return /Permission denied \(/.test(this.message);
  }
}

export class BastionUnreachable extends Unreachable {
  constructor(address: string, { message, hostKeyChanged }: Unreachable) {
    super(`at the bastion ${address}: ${message}`, hostKeyChanged);
  }

  /** A bastion's refusal does not show that the host behind it is alive. */
  override get refusedLogin(): boolean {
    return false;
  }
}

export const connectionLost = (address: string): Unreachable =>
  new Unreachable(`the SSH connection to ${address} was lost`);

/** Turns what OpenSSH or the login shell printed into one line that names the cause. */
export function explainFailure(address: string, stderr: string, knownKeys: string[] = []): Unreachable {
  if (hostKeyChanged(stderr)) {
    const offered = /SHA256:[\w+/]+/.exec(stderr)?.[0];
    return new Unreachable(
      `the host key of ${address} has changed from ${knownKeys.join(' or ') || 'the known one'} to ${offered}`,
      true,
    );
  }
  if (/Too many authentication failures/.test(stderr))
    return new Unreachable(
      `${address} closed the connection after too many authentication failures (name the right key, and set IdentitiesOnly yes in the SSH configuration)`,
    );
  // Behind a proxy, ssh does not know whom it talks to.
  const lines = stderr.replaceAll('\r', '').replaceAll('UNKNOWN port 65535', address).trim();
  const last = lastLines(lines, /Host key verification failed/.test(lines) ? 2 : 1).replace('\n', ' ');
  if (/Permission denied/.test(last))
    return new Unreachable(
      `${last} (garboard does not use SSH passwords: use a key, and load it into ssh-agent if it has a passphrase)`,
    );
  return last ? new Unreachable(last) : connectionLost(address);
}

/** What ssh prints when its master has gone tells only of its own attempt to go on without one. */
export const explainSessionFailure = (address: string, stderr: string): Unreachable =>
  /kex_exchange|UNKNOWN port|^mux_/m.test(stderr) ? connectionLost(address) : explainFailure(address, stderr);

export const hostKeyChanged = (stderr: string): boolean => stderr.includes('REMOTE HOST IDENTIFICATION HAS CHANGED');

/** sshd drops logins when too many start at once. */
export const isThrottled = (stderr: string): boolean =>
  /kex_exchange_identification|Connection (closed|reset) by/.test(stderr);

/** sshd had no room for the session, so its command never started. */
export const isSessionRefused = (stderr: string): boolean =>
  /^mux_client_request_session: .*Session open refused by peer/.test(stderr);

/** Why sshd did not open channels, from a master's log. */
export const channelFailures = (log: string): string[] => unique(log.match(/(?<=^channel \d+: open failed: ).*/gm));

export const forbidsForwarding = (log: string): boolean =>
  channelFailures(log).some((reason) => reason.startsWith('administratively prohibited'));
