import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessAborted } from './abort.ts';
import { BastionUnreachable, Unreachable } from './failures.ts';
import { type LoginOptions, type Master, type Route, startMaster } from './master.ts';
import { askSsh, throughMaster } from './process.ts';
import { bastionOf, readSettings } from './settings.ts';
import type { SshTarget } from './target.ts';

interface SharedLogin {
  master: Promise<Master>;
  users: number;
  isUsable: () => boolean;
  unused: AbortController;
}

const MAX_JUMPS = 8;
const FIRST_PAUSE_MS = 250;
const bastions = new Map<string, SharedLogin>();

/**
 * Logs in, through the bastion if there is one. garboard makes the jumps of a ProxyJump itself, because OpenSSH would
 * log in to the bastion once for each host, and with none of our options.
 */
export async function logIn(target: SshTarget, options: LoginOptions): Promise<Master> {
  // A run makes its connections in one go, and each hides its password's variable before any ssh starts.
  await Promise.resolve();
  return follow({ target, settings: await readSettings(target, options.signal) }, options, 0);
}

/**
 * In place of a login that was closed to make room. That one would have outlasted a short fault, so this one is tried
 * twice at least, and for as long as a connection may take. A refused key or a changed host key is final.
 */
export async function logInAgain(target: SshTarget, options: LoginOptions): Promise<Master> {
  const deadline = Date.now() + options.connectSeconds * 1000;
  for (let pause = FIRST_PAUSE_MS; ; pause *= 2) {
    try {
      return await logIn(target, options);
    } catch (error) {
      const mayPass = error instanceof Unreachable && !error.hostKeyChanged && !error.wasDenied;
      if (!mayPass || (pause > FIRST_PAUSE_MS && Date.now() + pause >= deadline)) throw error;
      await sleep(pause, undefined, { signal: options.signal });
    }
  }
}

async function follow(route: Route, options: LoginOptions, jumps: number): Promise<Master> {
  const jump = bastionOf(route.target, route.settings);
  if (!jump) return startMaster(route, options);
  if (jumps === MAX_JUMPS)
    throw new Unreachable('the jump hosts form a loop (check ProxyJump in the SSH configuration)');
  const bastion = await shareBastion(jump, options, jumps + 1);
  try {
    const master = await startMaster({ ...route, bastion }, options);
    return { ...master, close: () => master.close().then(bastion.close) };
  } catch (error) {
    await bastion.close();
    throw error;
  }
}

/** All hosts of a run go through one login, which ends when the last of them closes it. */
async function shareBastion(target: SshTarget, options: LoginOptions, jumps: number): Promise<Master> {
  // A run has a folder of sockets. With `jumps` in the key, a circle does not wait for itself.
  const key = JSON.stringify([dirname(options.socketPrefix), jumps, target]);
  const known = bastions.get(key);
  const shared = known?.isUsable() ? known : startShared(target, options, jumps);
  bastions.set(key, shared);
  shared.users++;
  const close = async (): Promise<void> => {
    if (--shared.users > 0) return;
    if (bastions.get(key) === shared) bastions.delete(key);
    shared.unused.abort();
    await (await shared.master.catch(() => undefined))?.close();
  };
  try {
    return { ...(await unlessAborted(shared.master, options.signal)), close };
  } catch (error) {
    await close();
    const isOwn = error instanceof Unreachable && !(error instanceof BastionUnreachable);
    throw isOwn ? new BastionUnreachable(target.address, error) : error;
  }
}

function startShared(target: SshTarget, options: LoginOptions, jumps: number): SharedLogin {
  const unused = new AbortController();
  const master = logInToBastion(target, { ...options, signal: unused.signal }, jumps);
  const shared: SharedLogin = { master, users: 0, isUsable: () => true, unused };
  master.then(
    ({ isOpen }) => {
      shared.isUsable = isOpen;
    },
    () => {
      shared.isUsable = () => false;
    },
  );
  return shared;
}

async function logInToBastion(target: SshTarget, options: LoginOptions, jumps: number): Promise<Master> {
  const settings = await readSettings({ ...target, identityFile: undefined }, options.signal);
  // A master that the user has opened may have passed a prompt, such as a second factor, that garboard cannot.
  const [socket] = settings('controlpath');
  if (socket && (await askSsh(throughMaster(socket, '-O', 'check'), options.signal)).code === 0)
    return { address: target.address, socket, isRoot: false, isOpen: () => true, log: () => '', close: async () => {} };
  // Naming the site's key would otherwise hide the default ones, which may be what the bastion takes.
  const ownKeys = target.identityFile ? settings('identityfile') : [];
  const flags = ownKeys.flatMap((path) => ['-o', `IdentityFile="${path}"`]);
  return follow({ target, settings, flags }, options, jumps);
}
