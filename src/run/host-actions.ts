import { GarboardError } from '../errors/error.ts';
import type { ActionOf, ConfigureHost, InstallPackages } from '../plan/core/step.ts';
import { proxyVariables } from '../render/proxy.ts';
import { Unreachable } from '../ssh/failures.ts';
import { lastLines } from '../system/exec.ts';
import { maskLog } from '../util/masking/mask.ts';
import type { StepContext } from './context.ts';
import { filesToWrite } from './file-actions.ts';
import { awaitInStep } from './step-wait.ts';

/** Says what a failed command means, and keeps its output. */
export function explained(message: string, fix: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof GarboardError) || !['command-failed', 'log-damaged'].includes(error.code)) throw error;
    throw new GarboardError(error.code, message, { fix, evidence: error.evidence });
  };
}

export async function installPackages(
  { host, name, site, world, observer }: StepContext,
  { manager, packages, system, arch }: InstallPackages,
): Promise<void> {
  const repository = await world.artifacts.osPackages(system, arch);
  const own = observer.site.hosts.find((each) => each.name === name);
  const from = repository ? { repository } : { variables: own ? proxyVariables(site, own, []) : {} };
  const explain = explained(
    `${manager} could not install the packages on ${name}`,
    repository
      ? 'Make a bundle for the operating system release that this host runs.'
      : "Check the host's package sources. Behind a proxy, set proxy in the site file. Without internet access, use a bundle.",
  );
  const names = packages.map((each) => each[manager]);
  await host().installPackages(manager, names, from).catch(explain);
}

export async function runCommand({ host, name, step, emit }: StepContext, command: string): Promise<void> {
  const explain = explained(
    `the command failed on ${name}, which stays out of service`,
    `Fix the cause and run garboard maintain again, or return the host to service with: garboard maintain ${name} --release`,
  );
  const text = (await host().runCommand(command).catch(explain)).trimEnd();
  if (text) emit({ type: 'step-output', step, text });
}

export async function configureHost(context: StepContext, action: ConfigureHost): Promise<void> {
  const explain = explained(
    `the host settings could not be applied on ${context.name}, and are as before`,
    'They were not rolled out to any more hosts. Correct the site file, and apply again.',
  );
  await context
    .host()
    .configure(action, await filesToWrite(context, action.changes))
    .catch(explain);
}

/** A command that fails is tried again, so that it can wait for something to recover. */
export async function runHooks(context: StepContext, action: ActionOf<'run-hooks'>): Promise<void> {
  const { name, site, step, emit } = context;
  const { hook, commands, seconds = site.timeouts.wait } = action;
  const deadline = context.world.now() + seconds * 1000;
  const secondsLeft = (): number => Math.max(1, Math.ceil((deadline - context.world.now()) / 1000));
  for (const command of commands) {
    await awaitInStep(
      context,
      { goal: `hooks.${hook} on ${name}`, seconds: secondsLeft(), pauseMs: 5000 },
      async () => {
        try {
          const text = (await context.host().runCommand(command, secondsLeft())).trimEnd();
          if (text) emit({ type: 'step-output', step, text });
          return undefined;
        } catch (error) {
          if (!(error instanceof GarboardError) || error.code !== 'command-failed') throw error;
          return maskLog(lastLines(error.evidence ?? '', 2)).replace('\n', ' ');
        }
      },
    );
  }
}

export function salvage({ host, name }: StepContext): Promise<void> {
  const explain = explained(
    `could not create a snapshot from the etcd data on ${name}`,
    'If its disk is full, free some space, and run garboard recover again. If its data is damaged, choose another surviving member with garboard recover --member HOST, or use garboard restore.',
  );
  return host().salvageEtcd().catch(explain);
}

export async function reboot(context: StepContext, { ifNeeded }: ActionOf<'reboot'>): Promise<void> {
  const host = context.host();
  if (ifNeeded && !(await host.needsReboot()))
    return context.emit({ type: 'step-output', step: context.step, text: 'No reboot is needed.' });
  const bootId = async (): Promise<string> => (await host.inspect()).state.facts.bootId;
  const before = await bootId();
  await host.reboot();
  const lockAgain = await context.locks.suspend(context.name);
  await awaitInStep(context, { goal: `${context.name} to reboot`, pauseMs: 2000 }, async () => {
    await host.reconnect();
    try {
      return (await bootId()) === before ? 'it has not shut down yet' : undefined;
    } catch (error) {
      // A host that is going down or coming up fails in many ways. Only a changed host key is permanent.
      if (!(error instanceof GarboardError) || (error instanceof Unreachable && error.hostKeyChanged)) throw error;
      return 'it is still unreachable';
    }
  });
  context.rebooted.push(context.name);
  await lockAgain();
}
