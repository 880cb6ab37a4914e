import { usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { adopt } from '../../import/adopt.ts';
import { finishAdoption, undoAdoption } from '../../operations/change.ts';
import { adoptionText } from '../output/import-text.ts';
import { harmless, interruption, print, printJson, tell } from '../output/terminal.ts';
import { type ChangeFlags, carryOut } from '../shared/carry-out.ts';
import { loadWith } from '../shared/load.ts';

interface AdoptFlags extends ChangeFlags {
  sshConfig?: string;
  undo?: boolean;
  finish?: boolean;
}

export async function adoptCommand(files: string[], host: string | undefined, flags: AdoptFlags): Promise<ExitCode> {
  const { undo, finish, sshConfig, allow } = flags;
  if ((host === undefined) !== Boolean(undo ?? finish))
    throw usageError('adopt takes a host, or --undo, or --finish', 'Begin with: garboard adopt HOST > site.yaml');
  if (host !== undefined) return describe(host, flags);
  if (sshConfig) throw usageError('--ssh-config is for adopt HOST', 'Set ssh.configFile in the site file instead.');
  const loaded = await loadWith(files, flags);
  const { name } = loaded.site;
  return carryOut(
    flags,
    undo
      ? {
          run: (hooks) => undoAdoption(loaded, { ...hooks, allow }),
          question: `Hand the cluster ${name} back to kubeadm?`,
          done: `kubeadm runs the cluster ${name} again.`,
          idle: `Nothing to undo: kubeadm runs the cluster ${name}.`,
        }
      : {
          run: (hooks) => finishAdoption(loaded, { ...hooks, allow }),
          question: `Give up the way back to kubeadm for the cluster ${name}?`,
          done: `The adoption of ${name} is finished, and the cluster is healthy.`,
          idle: `Nothing was left to do: the adoption of ${name} is finished.`,
        },
  );
}

async function describe(host: string, { sshConfig, json }: AdoptFlags): Promise<ExitCode> {
  const adoption = await adopt(host, { sshConfig, signal: interruption() });
  if (json) printJson(adoption);
  else print(adoption.yaml.trimEnd());
  tell(harmless(adoptionText(adoption)));
  return adoption.blockers.length > 0 ? EXIT.refused : EXIT.done;
}
