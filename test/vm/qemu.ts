import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureBaseSystem } from '../../src/lab/base-system.ts';
import { LAB_PROGRAMS } from '../../src/lab/lab.ts';
import { ensurePrograms } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';
import { writeAtomically } from '../../src/system/files.ts';

/** The lab's Debian 13, with its own kernel. */
export async function ensureGuestSystem(packages: string[], onOffer: string[] = []) {
  await ensurePrograms(
    { ...LAB_PROGRAMS, 'qemu-system-x86_64': 'qemu-system-x86', mke2fs: 'e2fsprogs' },
    console.error,
  );
  const all = ['linux-image-cloud-amd64', 'udev', ...packages];
  return ensureBaseSystem(
    { suite: 'trixie', packages: all, onOffer: ['apparmor e2fsprogs', ...onOffer] },
    console.error,
  );
}

export interface DiskContents {
  /** Folders, of which each is copied over the last. */
  layers: string[];
  /** The lines of eth0's section for systemd-networkd. */
  network: string;
  /** Gets the root folder before it becomes the disk. */
  prepare?: (root: string) => unknown;
}

export async function makeRootDisk(folder: string, { layers, network, prepare }: DiskContents) {
  const root = join(folder, 'root');
  for (const layer of layers) await exec('cp', ['-aT', '--remove-destination', layer, root]);
  await writeAtomically(join(root, 'etc/systemd/network/lab.network'), `[Match]\nName=eth0\n[Network]\n${network}\n`);
  await exec('systemctl', ['--root', root, 'enable', 'systemd-networkd.service']);
  await prepare?.(root);
  await exec('mke2fs', ['-q', '-t', 'ext4', '-L', 'root', '-d', root, join(folder, 'disk.img'), '8G']);
}

interface Machine {
  system: string;
  /** Has the root disk, and gets the console's log. */
  folder: string;
  /** The command that enters the network namespace in which it runs. */
  within: string[];
  nic: string;
  kernelFlags?: string;
  moreFlags?: string[];
}

export function qemuMachine({ system, folder, within, nic, kernelFlags = '', moreFlags = [] }: Machine) {
  const boot = (prefix: string) =>
    join(system, 'boot', readdirSync(join(system, 'boot')).find((name) => name.startsWith(prefix)) ?? '');
  const options = {
    accel: 'tcg,thread=multi',
    cpu: 'max',
    smp: '2',
    m: '4096',
    display: 'none',
    serial: `file:${join(folder, 'console.log')}`,
    kernel: boot('vmlinuz-'),
    initrd: boot('initrd.img-'),
    // An emulated timer can be too late for the kernel's check of it, which then panics.
    append: `root=LABEL=root rw console=ttyS0 net.ifnames=0 mitigations=off no_timer_check ${kernelFlags}`,
    drive: `file=${join(folder, 'disk.img')},format=raw,if=virtio`,
    nic: `${nic},model=virtio-net-pci`,
  };
  let machine: ChildProcess | undefined;
  return {
    readConsole: () => readFileSync(join(folder, 'console.log'), 'utf8'),
    powerOn() {
      const flags = [...Object.entries(options).flatMap(([name, value]) => [`-${name}`, value]), ...moreFlags];
      // It dies with the test, however that ends.
      const [program, ...args] = [...within, 'setpriv', '--pdeathsig', 'KILL', 'qemu-system-x86_64', ...flags];
      machine = spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit'] });
    },
    /** Whatever the guest has not written to its disk is lost. */
    async cutPower() {
      if (machine?.kill('SIGKILL')) await once(machine, 'exit');
    },
  };
}
