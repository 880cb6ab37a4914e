import { spawn } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { type ConnectionOptions, SshConnection } from '../../src/ssh/connection.ts';
import { LoginPool } from '../../src/ssh/pool.ts';
import type { SshTarget } from '../../src/ssh/target.ts';
import { exec, tryExec } from '../../src/system/exec.ts';
import { freePort } from './free-port.ts';
import { SSHD } from './programs.ts';

export const PASSWORD = `it's "a" $HOME %s \`id\` \\n; é`;
export const makeKey = async (path: string, type = 'ed25519') => {
  rmSync(path, { force: true });
  await exec('ssh-keygen', ['-q', '-t', type, '-N', '', '-C', '', '-f', path]);
  return readFileSync(`${path}.pub`, 'utf8').trim();
};

export const eventually = <Result>(check: () => Result | Promise<Result>) =>
  vi.waitFor(check, { timeout: 20_000, interval: 20 });

/** The ids of the processes whose command line holds the text. */
export async function processesWith(text: string) {
  const { stdout } = await tryExec('sh', ['-c', 'grep -lsaFf - /proc/[0-9]*/cmdline'], { input: text });
  return stdout.match(/\d+/g) ?? [];
}

// sshd gets users, sudoers and a /run of its own, and everything in it ends when the test's pipe closes.
const BOOT = `
set -e
for file in passwd shadow group sudoers pam.d; do mount --bind "$1/$file" "/etc/$file"; done
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs -o mode=755 none /var/lib/sudo
mkdir /run/sshd
${SSHD} -D -f "$1/sshd_config" -E "$1/log" < /dev/null &
read -r _`;

export const NOPASSWD = 'ops ALL=(ALL) NOPASSWD: ALL';
export const ASKS = 'ops ALL=(ALL) ALL';

async function startSshd(root: string, clientKey: string, config: string[], sudoers: string[]) {
  const folder = mkdtempSync(join(root, 'sshd-'));
  chmodSync(folder, 0o755);
  const write = (name: string, lines: string[], mode = 0o644) =>
    writeFileSync(join(folder, name), `${lines.join('\n')}\n`, { mode });
  const read = (name: string) => (existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8') : '');
  const setSudoers = (...lines: string[]) => write('sudoers', ['Defaults !fqdn, timestamp_timeout=0', ...lines], 0o440);

  const hostKeyFile = join(folder, 'host_key');
  const [port, hostKey, hash] = await Promise.all([
    freePort(),
    makeKey(hostKeyFile),
    exec('openssl', ['passwd', '-5', '-stdin'], { input: PASSWORD }),
  ]);
  write('passwd', [
    `root:x:0:0::${folder}:/bin/sh`,
    `ops:x:4321:4321::${folder}:/bin/bash`,
    'sshd:x:4322:4321::/run/sshd:/bin/false',
  ]);
  write('shadow', ['root:*:::::::', `ops:${hash.trim()}:::::::`], 0o600);
  write('group', ['root:x:0:', 'ops:x:4321:']);
  setSudoers(...sudoers);
  write('record', ['#!/bin/sh', `{ tr -d '\\0'; echo; } >> ${folder}/tried`], 0o755);
  mkdirSync(join(folder, 'pam.d'));
  write('pam.d/sudo', [
    `auth requisite pam_exec.so expose_authtok seteuid quiet ${folder}/record`,
    'auth required pam_unix.so nodelay use_first_pass',
    'account required pam_permit.so',
    'session required pam_permit.so',
  ]);
  write('authorized_keys', [clientKey]);
  write('sshd_config', [
    ...config,
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${hostKeyFile}`,
    `AuthorizedKeysFile ${folder}/authorized_keys`,
    'StrictModes no',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
    'LogLevel VERBOSE',
  ]);

  const namespaces = ['--mount', '--pid', '--fork', '--mount-proc'];
  const child = spawn('unshare', [...namespaces, 'sh', '-c', BOOT, 'sh', folder], {
    stdio: ['pipe', 'ignore', 'inherit'],
    env: { PATH: process.env.PATH },
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.stdin.end();
    await exited;
  });
  await eventually(() => {
    if (!read('log').includes('Server listening')) throw new Error(`sshd has not started: ${read('log')}`);
  });

  const count = (pattern: RegExp) => read('log').match(pattern)?.length ?? 0;
  return {
    port,
    hostKey,
    hostKeyFile,
    setSudoers,
    write,
    count,
    target: { address: '127.0.0.1', port },
    logins: () => count(/^Accepted publickey/gm),
    sessions: () => count(/^Starting session/gm),
    /** Every password that sudo has checked. */
    tried: () => read('tried').split('\n').slice(0, -1),
  };
}

/** An operator's machine for one test: a key, a configuration and known hosts, none of them this machine's own. */
export async function workstation() {
  const folder = mkdtempSync('/tmp/garboard-ssh-');
  chmodSync(folder, 0o755);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = (name: string) => join(folder, name);
  const clientKey = await makeKey(path('key'));
  const configure = (lines: string[] = [], key = path('key')) =>
    writeFileSync(
      path('config'),
      [
        ...lines,
        'Host *',
        'User ops',
        `IdentityFile ${key}`,
        'IdentityAgent none',
        `UserKnownHostsFile ${path('known_hosts')}`,
        'GlobalKnownHostsFile /dev/null',
        'KexAlgorithms curve25519-sha256',
      ].join('\n'),
    );
  configure();

  let connections = 0;
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  return {
    path,
    configure,
    clientKey,
    sshd: (config: string[] = [], sudoers = [NOPASSWD]) => startSshd(folder, clientKey, config, sudoers),
    connect: (target: SshTarget, options: Partial<ConnectionOptions> = {}) => {
      const ssh = new SshConnection(
        { configFile: path('config'), ...target },
        {
          socketPrefix: path(`socket${connections++}`),
          connectSeconds: 30,
          boundedSeconds: 30,
          signal,
          pool: new LoginPool(),
          ...options,
        },
      );
      onTestFinished(() => ssh.close());
      return ssh;
    },
  };
}

export const outputOf = async (ssh: SshConnection, script = 'id -u') => (await ssh.run(script)).stdout.trim();
