import type { Secret } from '../util/secret.ts';
import type { SshDestination } from '../util/ssh-destination.ts';

export interface SshTarget extends SshDestination {
  configFile?: string;
  identityFile?: string;
  /** As OpenSSH's ProxyJump is written. Without it, the user's configuration decides. */
  bastion?: string;
  sudoPassword?: Secret;
}

export function targetOptions({ user, port, configFile, identityFile }: SshTarget): string[] {
  return [
    ...(configFile ? ['-F', configFile] : []),
    ...(user ? ['-l', user] : []),
    ...(port ? ['-p', String(port)] : []),
    ...(identityFile ? ['-i', identityFile] : []),
  ];
}
