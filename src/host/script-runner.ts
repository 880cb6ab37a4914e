import { GLUSTERFS_UNIT, MOUNTS_UNIT } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import type { Site } from '../schema/site.ts';
import type { RunOptions } from '../ssh/connection.ts';
import { lastLines } from '../system/exec.ts';
import type { HostTarget } from './host.ts';
import { type Call, scriptOf, type ScriptRunner } from './script.ts';
import type { Shell } from './shell.ts';

const EXIT_LOCK_LOST = 76;
const EXIT_DAMAGED = 77;

/** `runId` is asked at each call, since a run has none until it takes the lock. */
export function scriptRunner(target: HostTarget, ssh: Shell, site: Site, runId: () => string): ScriptRunner {
  const { dataDir, clientPort } = site.etcd;
  const { kubeletDir, containerdDir, snapshotter } = site.nodes;
  const layout = {
    ETCD_DATA: dataDir,
    ETCD_PORT: clientPort,
    KUBELET_DATA: kubeletDir,
    CONTAINERD_DATA: containerdDir,
    SNAPSHOTTER: snapshotter,
    GLUSTERFS_UNIT,
    MOUNTS_UNIT,
  };
  const settings: Call = ['readonly', ...Object.entries(layout).map(([name, value]) => `${name}=${value}`)];

  async function read(library: string, calls: (Call | string)[], options?: RunOptions): Promise<string> {
    const { code, stdout, stderr } = await ssh.run(scriptOf(library, runId(), [settings, ...calls]), options);
    if (code === 0) return stdout;
    if (code === EXIT_LOCK_LOST)
      throw new GarboardError('lock-lost', `this run no longer holds the lock on ${target.name}`, {
        fix: 'Run the command again.',
      });
    throw new GarboardError(
      code === EXIT_DAMAGED ? 'artifact-damaged' : 'command-failed',
      `a command on ${target.name} failed with exit code ${code}`,
      { evidence: lastLines(stderr) },
    );
  }

  async function change(library: string, calls: Call[], options?: RunOptions): Promise<void> {
    await read(library, [['begin_change'], ...calls], options);
  }

  return { read, change };
}
