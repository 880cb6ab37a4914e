import { execFileSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { garboard, onHosts, sshArguments, withLab } from '../bench-lab.js';
import { setVersion } from '../bench-site.js';

export const [OLD, NEW] = ['1.33.4', '1.34.3'];

const KUBEADM = readFileSync(new URL('kubeadm.sh', import.meta.url), 'utf8');

export const withKubeadm = (hosts, calls) => onHosts(hosts, `${KUBEADM}\n${calls}`);

function pipe(host, command, file, flags) {
  const descriptor = openSync(file, flags);
  const stdio = flags === 'r' ? [descriptor, 'ignore', 'inherit'] : ['ignore', descriptor, 'inherit'];
  execFileSync('ssh', sshArguments(host, `sudo -n ${command}`), { stdio });
  closeSync(descriptor);
}

function fetchKubeadm(folder, version) {
  const prefix = join(folder, `conda-${version}`);
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const packages = ['server', 'node'].map((part) => `kubernetes-${part}==${version}`);
  execFileSync('micromamba', ['create', '--yes', '--prefix', prefix, ...channel, '--no-deps', ...packages]);
  pipe('cp1', `install -D /dev/stdin /opt/kubeadm/${version}/kubeadm`, join(prefix, 'bin/kubeadm'), 'r');
  execFileSync('micromamba', ['env', 'remove', '--yes', '--prefix', prefix]);
}

/** Installs and upgrades one host, and keeps its binaries of both versions, with images of them and kubeadm itself. */
export function makeKit(folder) {
  mkdirSync(folder, { recursive: true });
  return withLab(['--control-planes', '1', '--workers', '0', '--kubernetes', OLD], async () => {
    for (const version of [OLD, NEW]) {
      setVersion(version);
      garboard('apply', '--yes');
      await withKubeadm(['cp1'], `build_images ${version}; mkdir -p /root/opt; cp -a /opt/garboard /root/opt`);
      fetchKubeadm(folder, version);
    }
    pipe('cp1', "tar -c -C /root --exclude '*.sh' opt/garboard", join(folder, 'garboard.tar'), 'w');
    pipe('cp1', 'tar -c -C / opt/kubeadm', join(folder, 'kubeadm.tar'), 'w');
  });
}

export function unpackKit(folder, hosts, names) {
  for (const host of hosts) for (const name of names) pipe(host, 'tar -x -C /', join(folder, `${name}.tar`), 'r');
  return onHosts(hosts, 'sync -f /opt');
}
