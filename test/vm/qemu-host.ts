import { join } from 'node:path';
import { ensureSiteFile, ensureSshAccess, writeKnownHosts } from '../../src/lab/access-files.ts';
import { ensureDisk } from '../../src/lab/disk.ts';
import { createLab } from '../../src/lab/lab.ts';
import { gatewayOf, hostDirectory } from '../../src/lab/layout.ts';
import { ensureSwitch, switchName } from '../../src/lab/network.ts';
import { isOnPath } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';
import { type DiskContents, ensureGuestSystem, makeRootDisk, qemuMachine } from './qemu.ts';

export interface Guest extends Pick<DiskContents, 'prepare'> {
  packages: string[];
  /** Those that garboard may install. */
  onOffer?: string[];
  kernelFlags?: string;
}

/** A lab whose one host is a virtual machine with Debian's own kernel. `lab down` removes all but the process. */
export async function createQemuHost(directory: string, { packages, onOffer, kernelFlags, prepare }: Guest) {
  const system = await ensureGuestSystem(packages, onOffer);
  const lab = await createLab(
    directory,
    { controlPlanes: 1, workers: 0, spare: 0, kubernetes: '1.34.3' },
    console.error,
  );
  const [host] = lab.hosts;
  await ensureSshAccess(lab);
  await ensureSiteFile(lab, '1.34.3', (await isOnPath('micromamba')) ? 'packages' : 'upstream');
  await ensureSwitch(lab);
  await ensureDisk(lab, host);
  await writeKnownHosts(lab);

  const folder = hostDirectory(lab, host);
  const network = `Address=${host.ip}/24\nGateway=${gatewayOf(lab)}`;
  await makeRootDisk(folder, { layers: [system, join(folder, 'upper')], network, prepare });
  const inSwitch = ['netns', 'exec', switchName(lab.id)];
  await exec('ip', [...inSwitch, 'sh', '-c', 'ip tuntap add vm0 mode tap && ip link set vm0 master bridge0 up']);
  const nic = 'tap,ifname=vm0,script=no,downscript=no';
  return { ip: host.ip, ...qemuMachine({ system, folder, within: ['ip', ...inSwitch], nic, kernelFlags }) };
}
