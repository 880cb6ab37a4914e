import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { join as shellWords } from 'shlex';
import { tryExec } from '../system/exec.ts';
import { NO_BASTION } from '../util/ssh-destination.ts';
import {
  channelFailures,
  connectionLost,
  explainFailure,
  forbidsForwarding,
  hostKeyChanged,
  isThrottled,
  Unreachable,
} from './failures.ts';
import { logsRead, MARK, newSocket, SshProcess, throughMaster } from './process.ts';
import type { Settings } from './settings.ts';
import { type SshTarget, targetOptions } from './target.ts';

/** One login, which sessions and forwards share through its control socket. */
export interface Master {
  address: string;
  socket: string;
  isRoot: boolean;
  isOpen: () => boolean;
  /** What ssh has printed so far. */
  log: () => string;
  close: () => Promise<void>;
}

export interface LoginOptions {
  /** A short path of this connection's own, to which sockets' names are added. */
  socketPrefix: string;
  connectSeconds: number;
  signal: AbortSignal;
}

export interface Route {
  target: SshTarget;
  settings: Settings;
  bastion?: Master;
  /** More options for ssh. */
  flags?: string[];
}

const MIN_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 200;
const MAX_PAUSE_MS = 2000;
const logins = pLimit(32);

/** Backs off and tries again while sshd drops logins, for as long as a connection may take. */
export function startMaster(route: Route, { socketPrefix, connectSeconds, signal }: LoginOptions): Promise<Master> {
  const { address } = route.target;
  return logins(async () => {
    const deadline = Date.now() + connectSeconds * 1000;
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      const socket = newSocket(socketPrefix);
      const logged = route.bastion?.log().length;
      const ssh = SshProcess.master(argumentsOf(route, socket, connectSeconds));
      if ((await ssh.during(ssh.readUntil(MARK), signal)) !== undefined) {
        ssh.closeOutput();
        const isRoot = route.settings('user')[0] === 'root';
        return { address, socket, isRoot, isOpen: () => ssh.isRunning, log: () => ssh.stderr, close: () => ssh.kill() };
      }
      await ssh.during(ssh.finished(), signal);
      await logsRead();
      const { stderr } = ssh;
      if (hostKeyChanged(stderr)) throw explainFailure(address, stderr, await knownKeys(stderr));
      if (route.bastion?.isOpen() === false) throw connectionLost(`the bastion ${route.bastion.address}`);
      if (route.bastion && stderr.includes('Stdio forwarding request failed'))
        throw notPassedOn(address, route.bastion.address, route.bastion.log().slice(logged));
      if (!isThrottled(stderr) || (attempt >= MIN_ATTEMPTS && Date.now() >= deadline))
        throw explainFailure(address, stderr);
      const pause = Math.min(FIRST_PAUSE_MS * 2 ** (attempt - 1), MAX_PAUSE_MS);
      await sleep(pause * (0.5 + Math.random() / 2), undefined, { signal });
    }
  });
}

function argumentsOf({ target, settings, bastion, flags = [] }: Route, socket: string, seconds: number): string[] {
  const options = {
    StrictHostKeyChecking: settings('stricthostkeychecking')[0] === 'true' ? 'yes' : 'accept-new',
    BatchMode: 'yes',
    ConnectTimeout: Math.ceil(seconds),
    ServerAliveInterval: 5,
    ServerAliveCountMax: 3,
    ControlMaster: 'yes',
    ControlPersist: 'no',
    ClearAllForwardings: 'yes',
    ForwardAgent: 'no',
    RemoteCommand: 'none',
    // Only at this level does ssh say why a forward was not opened.
    LogLevel: 'INFO',
    // It runs once the control socket listens. A remote command would use up a session.
    PermitLocalCommand: 'yes',
    LocalCommand: `echo ${MARK}`,
    // An OpenSSH before 8.7 would refuse the option itself.
    ...(settings('forkafterauthentication')[0] === 'yes' && { ForkAfterAuthentication: 'no' }),
    ...(target.bastion === NO_BASTION && { ProxyCommand: 'none' }),
    ...(bastion && { ProxyCommand: proxyCommand(bastion) }),
  };
  return [
    ...flags,
    ...targetOptions(target),
    ...Object.entries(options).flatMap(([name, value]) => ['-o', `${name}=${value}`]),
    '-S',
    socket,
    '-N',
    '--',
    target.address,
  ];
}

// ssh fills in the tokens of the whole command, so the socket's path is escaped once more.
const proxyCommand = ({ socket }: Master): string =>
  shellWords(['ssh', ...throughMaster(socket.replaceAll('%', '%%'), '-W', '[%h]:%p')]);

function notPassedOn(address: string, bastion: string, log: string): Unreachable {
  // The log does not say which host a failure was for, and several may fail at once.
  const reason = forbidsForwarding(log)
    ? 'its sshd forbids TCP forwarding (check AllowTcpForwarding and PermitOpen there)'
    : channelFailures(log).join(', or ');
  return new Unreachable(`the bastion ${bastion} could not connect to ${address}${reason && `: ${reason}`}`);
}

async function knownKeys(stderr: string): Promise<string[]> {
  const file = /Offending \S+ key in (.*):\d+/.exec(stderr)?.[1];
  const host = /Host key for (\S+) has changed/.exec(stderr)?.[1];
  if (!file || !host) return [];
  return (await tryExec('ssh-keygen', ['-l', '-F', host, '-f', file])).stdout.match(/SHA256:[\w+/]+/g) ?? [];
}
