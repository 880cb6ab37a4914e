import { GarboardError } from '../errors/error.ts';
import type { Channel } from '../ssh/connection.ts';
import type { Host, LockHolder } from './host.ts';
import { scriptOf } from './script.ts';
import lock from './scripts/lock.sh?raw';
import type { Shell } from './shell.ts';

const HEARTBEAT_MS = 3000;
/** With the heartbeat's period, a holder that is cut off loses the lock within 30 s. */
export const LEASE_SECONDS = 25;
const BUSY = { heldBy: { command: 'a command that an earlier run left running' } };

export async function takeLock(ssh: Shell, holder: LockHolder): ReturnType<Host['lock']> {
  return ssh.open ? leaseOver(await ssh.open(lockScript(holder))) : takeOver(ssh, holder);
}

export const lockScript = (holder: LockHolder): string =>
  scriptOf(lock, holder.runId, [['hold_lock', JSON.stringify(holder), LEASE_SECONDS]]);

/** `channel` leads to a running `lockScript`. */
export async function leaseOver(channel: Channel): ReturnType<Host['lock']> {
  if (channel.firstLine !== 'locked') {
    await channel.close();
    if (channel.firstLine === 'busy') return BUSY;
    if (channel.firstLine.startsWith('held '))
      return { heldBy: JSON.parse(channel.firstLine.slice('held '.length) || '{}') };
    throw new GarboardError('command-failed', `could not acquire the lock: ${channel.firstLine}`);
  }
  const stop = keepAlive(channel);
  return {
    isHeld: channel.isOpen,
    release() {
      stop();
      return channel.close();
    },
  };
}

/** Sends heartbeats until the channel closes, or the result is called. */
export function keepAlive(channel: Channel): () => void {
  const stop = (): void => clearInterval(heartbeat);
  const heartbeat = setInterval(() => (channel.isOpen() ? channel.send('\n') : stop()), HEARTBEAT_MS).unref();
  return stop;
}

/** The core hosts' locks keep two runs apart. This shuts out an earlier run, and so needs no release. */
async function takeOver(shell: Shell, { runId }: LockHolder): ReturnType<Host['lock']> {
  const { stdout, stderr } = await shell.run(scriptOf(lock, runId, [['take_over', LEASE_SECONDS]]));
  if (stdout === 'busy\n') return BUSY;
  if (stdout !== 'locked\n')
    throw new GarboardError('command-failed', 'could not acquire the lock', { evidence: stderr });
  return { isHeld: () => true, release: async () => {}, isTakeOver: true };
}
