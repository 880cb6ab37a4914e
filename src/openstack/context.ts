import type { Observed } from '../cluster/observed.ts';
import type { Outcome } from '../run/loop.ts';
import { ROLES } from '../schema/roles.ts';
import type { SiteHost } from '../schema/site.ts';
import { readStackFile, stackFileOf } from '../schema/stack-file.ts';
import type { LoadedSite, SiteDesign } from '../site/load/load.ts';
import type { Heat, StackEvent } from './client/heat.ts';
import { addressesIn } from './outputs.ts';
import { type Decision, planStack } from './plan/apply.ts';
import { desiredStackOf, isUpToDate } from './plan/desired-stack.ts';
import { identityRefusals, type StackContext } from './plan/guards.ts';
import { machinesIn } from './plan/stack.ts';
import type { Design } from './template/design.ts';
import { hostOutput } from './template/names.ts';

/** What a run on a stack works with. */
export interface StackRun {
  loaded: SiteDesign;
  design: Design;
  heat: Heat;
  allow: string[];
  onEvent: (event: StackEvent) => void;
  /** The ordinary operations, over SSH. */
  cluster: { observe: (site: LoadedSite) => Promise<Observed>; apply: (site: LoadedSite) => Promise<Outcome> };
}

const NOTHING_SEEN: Observed = {
  now: 0,
  hosts: {},
  unreachable: {},
  formerAddresses: {},
  hasKeys: false,
  lockedVersions: {},
  errors: {},
};

export async function contextOf({ loaded, design, heat, allow }: StackRun): Promise<StackContext> {
  const [stack, stackFile] = [await heat.find(design.stack), await readStackFile(loaded.file)];
  return { design, stack, stackFile, stackFilePath: stackFileOf(loaded.file), allow, ...heat.place };
}

/** Hosts are contacted only if a machine would be lost. */
export async function decide(run: StackRun, context: StackContext): Promise<Decision> {
  const { design, stack } = context;
  const refusals = identityRefusals(context, 'apply');
  if (refusals.length > 0)
    return { plan: { stack: design.stack, steps: [], warnings: [], refusals }, lost: [], leavers: [] };
  const desired = desiredStackOf(design, stack);
  if (!isUpToDate(stack, desired.template)) await run.heat.check(design.stack, stack, desired.template);
  return planStack(context, desired, desired.toDelete.length > 0 ? await observeStack(run, context) : NOTHING_SEEN);
}

/** Reads the stack's machines, whether or not the site file still has them, and the hosts that it lists by hand. */
export async function observeStack(
  { loaded, design, cluster }: StackRun,
  { stack, stackFile }: StackContext,
): Promise<Observed> {
  const { site, file } = loaded;
  const listed = new Map(site.hosts.map((host) => [host.name, host]));
  const hosts = new Map([...listed].filter(([name]) => !design.hosts.some((host) => host.name === name)));
  for (const { host: name, isUnfinished, isReleased } of machinesIn(stack)) {
    const addresses = (stack && addressesIn(stack, hostOutput(name))) ?? stackFile?.hosts[name];
    if (!addresses || isUnfinished || isReleased) continue;
    const value = stack?.template.outputs[hostOutput(name)]?.value as Partial<SiteHost> | undefined;
    const roles = ROLES.filter((role) => value?.roles?.includes(role));
    hosts.set(name, { name, roles, ssh: listed.get(name)?.ssh ?? {}, ...addresses });
  }
  return hosts.size > 0 ? cluster.observe({ file, site: { ...site, hosts: [...hosts.values()] } }) : NOTHING_SEEN;
}
