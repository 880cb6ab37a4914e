import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { ensurePrograms } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';

export const SSHD = '/usr/sbin/sshd';

/** The integration tests run side by side, and apt takes one install at a time, so all that they need comes first. */
export default async function installPrograms() {
  await installSshd();
  const sameName = ['age', 'curl', 'docker-registry', 'haproxy', 'jq', 'python3', 'shellcheck'].map((name) => [
    name,
    name,
  ]);
  const others = {
    'ansible-inventory': 'ansible-core',
    nft: 'nftables',
    'systemd-analyze': 'systemd',
    tinyproxy: 'tinyproxy-bin',
  };
  await ensurePrograms({ ...Object.fromEntries(sameName), ...others }, console.warn);
}

async function installSshd() {
  const programs = { ssh: 'openssh-client', [SSHD]: 'openssh-server', sudo: 'sudo', openssl: 'openssl' };
  if (existsSync(SSHD)) return ensurePrograms(programs, console.warn);
  // Debian starts and enables sshd as it installs it. This file prevents the start.
  const guard = '/etc/ssh/sshd_not_to_be_run';
  mkdirSync('/etc/ssh', { recursive: true });
  writeFileSync(guard, '');
  await ensurePrograms(programs, console.warn);
  await exec('update-rc.d', ['ssh', 'disable']);
  await exec('sh', ['-c', '! command -v systemctl || systemctl disable ssh.service ssh.socket']);
  rmSync('/etc/runit/runsvdir/default/ssh', { force: true });
  rmSync(guard);
}
