import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { exec } from '../system/exec.ts';
import { writeAtomically } from '../system/files.ts';
import { gatewayOf, hostDirectory, LAB_USER, type Lab, type LabHost } from './layout.ts';

const HOST_KEY = 'etc/ssh/ssh_host_ed25519_key';
export const KEY_COMMENT = 'garboard-lab';

export const clientKeyOf = (lab: Lab): string => join(lab.directory, 'ssh_key');

export async function generateSshKey(path: string): Promise<void> {
  await exec('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', KEY_COMMENT, '-f', path]);
}

/** Gives a host that has no disk a blank one: an empty layer over the base, with an identity of its own. */
export async function ensureDisk(lab: Lab, host: LabHost): Promise<void> {
  if (existsSync(hostDirectory(lab, host))) return;
  const partial = `${hostDirectory(lab, host)}.partial`;
  await rm(partial, { recursive: true, force: true });
  for (const folder of ['upper', 'work', 'root']) await mkdir(join(partial, folder), { recursive: true });
  await symlink(lab.base, join(partial, 'base'));
  await writeIdentity(lab, host, join(partial, 'upper'));
  await rename(partial, hostDirectory(lab, host));
}

async function writeIdentity(lab: Lab, host: LabHost, root: string): Promise<void> {
  const files = {
    'etc/hostname': `${host.name}\n`,
    'etc/hosts': `127.0.0.1 localhost\n::1 localhost\n127.0.1.1 ${host.name}\n`,
    'etc/default/locale': 'LANG=C.UTF-8\n',
    'etc/machine-id': `${randomBytes(16).toString('hex')}\n`,
    // Nothing listens there, so a look-up fails at once and never leaves the lab.
    'etc/resolv.conf': `nameserver ${gatewayOf(lab)}\n`,
    'etc/ssh/sshd_config.d/lab-keys.conf': 'AuthorizedKeysFile /etc/ssh/authorized_keys.%u .ssh/authorized_keys\n',
    [`etc/ssh/authorized_keys.${LAB_USER}`]: await readFile(`${clientKeyOf(lab)}.pub`, 'utf8'),
  };
  for (const [path, content] of Object.entries(files)) await writeAtomically(join(root, path), content);
  // Whatever the caller's umask.
  await exec('chmod', ['-R', 'a+rX', root]);
  await generateSshKey(join(root, HOST_KEY));
}

export function hostPublicKey(lab: Lab, host: LabHost): Promise<string> {
  return readFile(join(hostDirectory(lab, host), 'upper', `${HOST_KEY}.pub`), 'utf8');
}

export async function eraseDisk(lab: Lab, host: LabHost): Promise<void> {
  await exec('rm', ['-rf', '--one-file-system', hostDirectory(lab, host)]);
}
