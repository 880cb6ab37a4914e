import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../../src/host/host.ts';
import type { Shell } from '../../src/host/shell.ts';
import { sshHost } from '../../src/host/ssh-host.ts';
import type { Site } from '../../src/schema/site.ts';
import { tryExec } from '../../src/system/exec.ts';

const FOLDERS = ['etc', 'opt', 'run', 'srv', 'usr/local', 'var/lib'];
/** There is no systemd, and no package to hold. */
const STAND_INS = ['systemctl', 'apt-mark'];

/** A host whose scripts are the real ones. They see the folders under `root` in place of this machine's, and no network. */
export function folderHost(root: string, site: Site): Host {
  for (const folder of [...FOLDERS, 'usr/local/sbin', 'run/garboard'])
    mkdirSync(join(root, folder), { recursive: true });
  for (const name of STAND_INS) writeFileSync(join(root, 'usr/local/sbin', name), '#!/bin/sh\n', { mode: 0o755 });
  // The id of a run that has taken no lock.
  writeFileSync(join(root, 'run/garboard/run'), '');
  const enter = `cp -a /etc/{alternatives,os-release,passwd} "$0/etc/"
    for folder in ${FOLDERS.join(' ')}; do mount -n --bind "$0/$folder" "/$folder"; done; exec bash`;
  const shell = {
    run: (script: string) =>
      tryExec('unshare', ['--mount', '--net', 'bash', '-ec', enter, root], { input: `{\n${script}\n}` }),
  };
  const [{ name, ip }] = site.hosts;
  return sshHost({ name, ip, apiPort: site.api.port, ssh: { address: ip } }, shell as Shell, site, 1);
}
