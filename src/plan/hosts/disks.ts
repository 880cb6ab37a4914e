import { type Disk, disksOf } from '../../cluster/disks.ts';
import type { DiskState } from '../../cluster/observed.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { RoundBuilder } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import { planPackages } from './prepare-host.ts';

/** The disks of the site file that are not mounted yet. */
export function pendingDisksOf({ site, inScope }: PlanContext, host: LiveHost): [Disk, DiskState][] {
  if (!host.disks || !inScope(host)) return [];
  return disksOf(site, host).flatMap((disk): [Disk, DiskState][] => {
    const state = host.state.disks?.[disk.use];
    return state && state.folder !== 'mounted' ? [[disk, state]] : [];
  });
}

export function checkDisks(context: PlanContext, host: LiveHost): Refusal[] {
  return pendingDisksOf(context, host).flatMap(([{ device, folder }, state]) => {
    const devices: Partial<Record<DiskState['device'], Diagnostic>> = {
      missing: new Diagnostic(`${device} is not a block device`, 'Attach the disk, or correct its path.'),
      busy: new Diagnostic(`${device} is in use`, 'Check that this is the right disk: lsblk shows what uses it.'),
      used: new Diagnostic(
        `${device} is not blank${state.holds ? ` (${state.holds})` : ''}`,
        'Check that this is the right disk. Then erase it with wipefs, and zero its first MiB.',
      ),
    };
    const folders: Partial<Record<DiskState['folder'], Diagnostic>> = {
      used: new Diagnostic(
        `${folder} holds data, which mounting ${device} would hide`,
        'Remove the disk from the site file. To give a host in the cluster a disk, remove the host, empty that folder, and add the host again.',
      ),
      taken: new Diagnostic(
        `${folder} has another file system, mounted or in /etc/fstab`,
        'Remove the disk from the site file, or unmount that file system and delete its line in /etc/fstab.',
      ),
    };
    return [devices[state.device], folders[state.folder]].flatMap((diagnostic) =>
      diagnostic ? { code: 'disk-unusable', message: `${host.name}: ${diagnostic.message}`, fix: diagnostic.fix } : [],
    );
  });
}

/** A round of its own: nothing else can be decided until it is known what the folders hold. */
export function planDisks(context: PlanContext, round: RoundBuilder): void {
  for (const host of context.live) {
    const pending = pendingDisksOf(context, host);
    if (pending.length === 0) continue;
    const steps = pending.map(([disk, { device }]) => ({
      verb: `disk:${disk.use}`,
      host: host.name,
      summary:
        device === 'blank'
          ? `format the blank disk ${disk.device} as ext4, and mount it at ${disk.folder}`
          : `mount the disk that garboard formatted at ${disk.folder}`,
      action: { kind: 'mount-disk', disk, formats: device === 'blank' } as const,
    }));
    round.addInOrder(steps, planPackages(context, host, round));
  }
}
