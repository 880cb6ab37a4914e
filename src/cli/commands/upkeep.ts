import type { Rotation } from '../../cluster/key-changes.ts';
import { runsServe } from '../../cluster/served.ts';
import { usageError } from '../../errors/error.ts';
import type { ExitCode } from '../../errors/exit.ts';
import { defragment, maintain, recover, restore, rotate } from '../../operations/change.ts';
import { siteWithJoined } from '../../operations/read.ts';
import type { Plan } from '../../plan/forecast.ts';
import { hostList } from '../output/host-list.ts';
import { type ChangeFlags, carryOut } from '../shared/carry-out.ts';
import { commandLine, commandLineFor } from '../shared/command-line.ts';
import { type SelectionFlags, selectHosts } from '../shared/host-selection.ts';
import { loadWith, withTimeout } from '../shared/load.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

interface MaintainFlags extends ChangeFlags, SelectionFlags {
  rebootIfNeeded?: boolean;
  run?: string;
  reboot?: boolean;
  hold?: boolean;
  release?: boolean;
}

const ROTATED: Record<Rotation, { noun: string; after: string }> = {
  certificates: { noun: 'certificates', after: 'The old certificates stay valid until they expire.' },
  ca: { noun: 'CAs', after: 'Existing kubeconfigs no longer work: issue new ones with garboard kubeconfig.' },
  'encryption-key': { noun: 'encryption key', after: 'All Secrets are now encrypted with the new key.' },
  'service-account-key': { noun: 'service-account key', after: 'Tokens signed with the old key no longer work.' },
};

export async function rotateCommand(files: string[], what: Rotation, flags: ChangeFlags): Promise<ExitCode> {
  const loaded = await loadWith(files, flags);
  const { noun, after } = ROTATED[what];
  const subject = `the ${noun} of ${loaded.site.name}`;
  return carryOut(flags, {
    run: (hooks) => rotate(loaded, { ...hooks, allow: flags.allow, what }),
    question: `Replace ${subject}?`,
    done: `Replaced ${subject}. ${after}`,
    idle: `Nothing was left to do for ${subject}.`,
  });
}

export async function restoreCommand(
  files: string[],
  file: string,
  flags: ChangeFlags & { identity?: string[] },
): Promise<ExitCode> {
  const loaded = await loadWith(files, flags);
  const { name } = loaded.site;
  return carryOut(flags, {
    run: (hooks) => restore(loaded, { ...hooks, allow: flags.allow, file, identities: flags.identity ?? [] }),
    question: `Restore ${name} from this backup, and lose every change made after it?`,
    done: (plan) => `The cluster ${name} is restored from ${file}.${abandonedText(plan, files)}`,
    idle: `Nothing was left to do to restore ${name}.`,
  });
}

export async function recoverCommand(files: string[], flags: ChangeFlags & { member?: string[] }): Promise<ExitCode> {
  const loaded = await loadWith(files, flags);
  const { name } = loaded.site;
  return carryOut(flags, {
    run: (hooks) =>
      recover(loaded, { ...hooks, allow: flags.allow, members: flags.member?.map((name) => name.toLowerCase()) }),
    question: `Rebuild the etcd of ${name} from the surviving member that has the newest data?`,
    done: (plan) => `The etcd of ${name} has quorum again.${abandonedText(plan, files)}`,
    idle: `Nothing was left to do to recover ${name}.`,
  });
}

export async function defragCommand(source: SiteSource, flags: ChangeFlags): Promise<ExitCode> {
  const loaded = withTimeout(await loadFrom(source), flags);
  return carryOut(flags, {
    run: (hooks) => defragment(loaded, { ...hooks, allow: flags.allow }),
    question: `Defragment the etcd of ${loaded.site.name}?`,
    done: `The etcd of ${loaded.site.name} is defragmented.`,
    idle: 'No etcd member was defragmented.',
  });
}

export async function maintainCommand(source: SiteSource, names: string[], flags: MaintainFlags): Promise<ExitCode> {
  const { run: command, hold = false, release = false } = flags;
  const reboot = flags.rebootIfNeeded ? 'if-needed' : (flags.reboot ?? false);
  if (command?.trim() === '') throw usageError('--run has an empty command', 'Give a command, or leave the flag out.');
  if (command === undefined && !reboot && !hold && !release)
    throw usageError(
      'maintain needs at least one action',
      'Add --run COMMAND, --reboot, --reboot-if-needed, --hold or --release.',
    );
  const loaded = withTimeout(await loadFrom(source), flags);
  // Only the cluster knows the joined hosts. Where the file shows no join service, a misspelt name fails with no login.
  const mayMeanJoined = flags.all || flags.role?.length || flags.group?.length || runsServe(loaded.site, {});
  const hosts = selectHosts(mayMeanJoined ? await siteWithJoined(loaded) : loaded.site, names, flags);
  const [list, are] = [hostList(hosts), hosts.length > 1 ? 'are' : 'is'];
  const held = `${list} ${are} held out of service until you run: ${commandLineFor(['maintain', ...hosts, '--release'], source)}\n`;
  const unneeded = reboot === 'if-needed' ? ' No host needs a reboot.' : '';
  return carryOut(flags, {
    run: (hooks) => maintain(loaded, { ...hooks, allow: flags.allow, hosts, command, reboot, hold, release }),
    question: release ? `Return ${list} to service?` : `Take ${list} out of service?`,
    done: (_plan, { rebooted }) =>
      (reboot ? rebootedText(rebooted) : '') + (hold ? held : `${list} ${are} back in service.`),
    idle: `No changes.${hold ? ` ${held.trimEnd()}` : release ? ` ${list} ${are} not held.` : unneeded}`,
  });
}

const rebootedText = (hosts?: string[]): string => (hosts ? `Rebooted ${hostList(hosts)}. ` : 'No host was rebooted. ');

function abandonedText({ unreachable }: Plan, files: string[]): string {
  if (unreachable.length === 0) return '';
  const [list, apply] = [unreachable.join(', '), commandLine(['apply'], files)];
  return ` It runs without these unreachable hosts: ${list}. Repair, replace or remove them, then run: ${apply}\n`;
}
