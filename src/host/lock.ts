import { GarboardError } from '../errors.ts';
import type { SshConnection } from '../ssh/connection.ts';
import type { Host, LockHolder } from './host.ts';
import { scriptOf } from './script.ts';
import lock from './scripts/lock.sh?raw';

const HEARTBEAT_MS = 3000;
/** With the heartbeat's period, a holder that is cut off loses the lock within 30 s. */
const SILENCE_SECONDS = 25;

export async function takeLock(ssh: SshConnection, holder: LockHolder): ReturnType<Host['lock']> {
  const channel = await ssh.open(
    scriptOf(lock, holder.runId, [['hold_lock', JSON.stringify(holder), SILENCE_SECONDS]]),
  );
  if (channel.firstLine !== 'locked') {
    await channel.close();
    if (channel.firstLine === 'busy') return { heldBy: { command: 'a command that an earlier run left running' } };
    if (channel.firstLine.startsWith('held '))
      return { heldBy: JSON.parse(channel.firstLine.slice('held '.length) || '{}') };
    throw new GarboardError('command-failed', `could not take the lock: ${channel.firstLine}`);
  }
  const heartbeat = setInterval(() => channel.send('\n'), HEARTBEAT_MS).unref();
  return {
    isHeld: channel.isOpen,
    release() {
      clearInterval(heartbeat);
      return channel.close();
    },
  };
}
