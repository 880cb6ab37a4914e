import { GarboardError } from '../errors/error.ts';
import type { InstallPackages } from '../plan/core/step.ts';
import { proxyVariables } from '../render/proxy.ts';
import { Unreachable } from '../ssh/failures.ts';
import type { StepContext } from './context.ts';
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
      ? 'Make a bundle for the release of the system that this host runs.'
      : "Check the host's package sources. Behind a proxy, set proxy in the site file. With no way out, use a bundle.",
  );
  const names = packages.map((each) => each[manager]);
  await host().installPackages(manager, names, from).catch(explain);
}

export async function runCommand({ host, name, step, emit }: StepContext, command: string): Promise<void> {
  const explain = explained(
    `the command failed on ${name}, which stays out of service`,
    `Mend the cause and run garboard maintain again, or bring the host back with: garboard maintain ${name} --release`,
  );
  const text = (await host().runCommand(command).catch(explain)).trimEnd();
  if (text) emit({ type: 'step-output', step, text });
}

export function salvage({ host, name }: StepContext): Promise<void> {
  const explain = explained(
    `no snapshot could be made from the data on ${name}`,
    'If its disk is full, make room, and run garboard recover again. If its data is damaged, name another survivor with garboard recover --member HOST, or use garboard restore.',
  );
  return host().salvageEtcd().catch(explain);
}

export async function reboot(context: StepContext): Promise<void> {
  const host = context.host();
  const bootId = async (): Promise<string> => (await host.inspect()).state.facts.bootId;
  const before = await bootId();
  await host.reboot();
  const lockAgain = await context.locks.suspend(context.name);
  await awaitInStep(context, { goal: `${context.name} to come back`, pauseMs: 2000 }, async () => {
    await host.reconnect();
    try {
      return (await bootId()) === before ? 'it has not gone down yet' : undefined;
    } catch (error) {
      // A host that is going down or coming up fails in many ways. Only another identity is no passing one.
      if (!(error instanceof GarboardError) || (error instanceof Unreachable && error.hostKeyChanged)) throw error;
      return 'it does not answer yet';
    }
  });
  await lockAgain();
}
