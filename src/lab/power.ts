import { mkdir, readFile, rm, statfs, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { GarboardError } from '../errors/error.ts';
import { lastLines, tryExec } from '../system/exec.ts';
import { removeCgroups } from './cgroups.ts';
import { containerSpec, PLAIN_FOLDERS } from './container-spec.ts';
import { hostDirectory, type Lab, type LabHost, machineName, runcRoot } from './layout.ts';
import { attachDisks } from './loop-disk.ts';
import { plugIn, unplug } from './network.ts';
import { sshConfigOf } from './own-files.ts';

const CGROUP2_MAGIC = 0x63677270;
const BOOT_LIMIT_MS = 120_000;

// The root is mounted in a namespace that only the host keeps alive, so no mount can outlive it.
const BOOT = `set -eu
exec < /dev/null > console.log 2>&1
mount -t overlay overlay -o lowerdir=base,upperdir=upper,workdir=work root
exec runc --root "$1" run --detach "$2"
`;

export async function isRunning(lab: Lab, host: LabHost): Promise<boolean> {
  const { code, stdout } = await tryExec('runc', ['--root', runcRoot(lab.id), 'state', machineName(lab, host)]);
  return code === 0 && ['running', 'paused'].includes(JSON.parse(stdout).status);
}

export async function powerOn(lab: Lab, host: LabHost): Promise<void> {
  if (await isRunning(lab, host)) return;
  await powerOff(lab, host);
  await plugIn(lab, host);
  const cwd = hostDirectory(lab, host);
  for (const folder of PLAIN_FOLDERS) await mkdir(join(cwd, folder), { recursive: true });
  const cgroupV2 = (await statfs('/sys/fs/cgroup')).type === CGROUP2_MAGIC;
  await writeFile(
    join(cwd, 'config.json'),
    JSON.stringify(containerSpec(lab, host, cgroupV2, await attachDisks(lab, host))),
  );
  await tryExec('unshare', ['--mount', 'sh', '-c', BOOT, 'sh', runcRoot(lab.id), machineName(lab, host)], { cwd });
  await awaitSsh(lab, host);
}

/** The link goes first, so that peers hear no goodbye, as in a real power cut. */
export async function powerOff(lab: Lab, host: LabHost): Promise<void> {
  await unplug(lab, host);
  await removeCgroups(machineName(lab, host));
  await rm(join(runcRoot(lab.id), machineName(lab, host)), { recursive: true, force: true });
}

async function awaitSsh(lab: Lab, host: LabHost): Promise<void> {
  const deadline = Date.now() + BOOT_LIMIT_MS;
  const login = ['-F', sshConfigOf(lab), '-o', 'BatchMode=yes', '-o', 'ConnectTimeout=5', host.name, 'true'];
  for (;;) {
    const { code, stderr } = await tryExec('ssh', login);
    if (code === 0) return;
    if (Date.now() > deadline || !(await isRunning(lab, host))) {
      const log = await readFile(join(hostDirectory(lab, host), 'console.log'), 'utf8');
      throw new GarboardError('lab-boot-failed', `${host.name} did not boot`, { evidence: lastLines(log + stderr) });
    }
    await sleep(250);
  }
}
