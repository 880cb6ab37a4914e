import { conflictWith } from '../../cluster/in-progress.ts';
import { objectKey } from '../../cluster/observed.ts';
import { AGENT_CREDENTIALS } from '../../components/index.ts';
import { admittedNodes, renderNodePolicy } from '../../render/node-policy.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { contains } from '../../util/compare.ts';
import { unique } from '../../util/lists.ts';
import { checkHosts } from '../checks/host-checks.ts';
import { isOurs, type LiveHost, type PlanContext, planContextOf } from '../core/context.ts';
import { RoundBuilder, type StepId } from '../core/round-builder.ts';
import type { Refusal } from '../core/step.ts';
import type { Planner } from '../forecast.ts';
import { planLabelsAndTaints } from '../hosts/api-steps.ts';
import { desiredStateOf, runsCurrentFiles } from '../hosts/desired-state.ts';
import { planDisks } from '../hosts/disks.ts';
import { planHostSettings } from '../hosts/host-settings.ts';
import { planNodes } from '../hosts/node-roll.ts';
import { diffFiles, planFiles, prepareHost } from '../hosts/prepare-host.ts';
import { planServices } from '../hosts/services.ts';
import { isEstablished } from '../hosts/unit-work.ts';
import { UnitPlanner } from '../hosts/units.ts';
import { planOwnRecord } from '../record/records.ts';

/** The code of a refusal that time, or another control-plane host, may lift. */
export const NOT_NOW = 'not-now';

/** What the join service on a control-plane host does for one worker: the steps that `apply` has for a new one, or for one that was locked out. */
export function scriptJoinPlanner(name: string): Planner {
  return (request, observed) => {
    const round = new RoundBuilder();
    const context = planContextOf(request, observed);
    const { record } = context;
    const host = context.live.find((each) => each.name === name);
    if (!host || !record) return round.refuse(notNow(observed.unreachable[name]?.reason ?? `${name} is unreachable`));
    const obstacle = whyNotNow(context) ?? checkArchitecture(context, host);
    if (obstacle) return round.refuse(obstacle);

    const alone = { ...context, live: [host] };
    checkHosts(alone, round);
    if (!round.isOpen) return round;
    const node = observed.api?.nodes[name];
    if (node && !isOurs(context, host.state)) return round.refuse(otherMachine(name));
    // Whatever else has changed since is for `apply`, which takes the hosts one after another and drains them.
    if (node && isInstalled(context, host) && (node.ready || !needsRepair(context, host))) {
      planAgentCredentials(context, round, host);
      if (!node.cordonedBy && context.inScope(host))
        planLabelsAndTaints(context, round, host, { needs: [], drained: false });
      return round;
    }
    planOwnRecord(context, round, host, record);
    if (round.isOpen) planDisks(alone, round);
    if (!round.isOpen) return round;

    const prepared = prepareHost(host, context, round);
    planHostSettings(context, round, [prepared]);
    const services = new UnitPlanner(context, round, [prepared], false);
    const steps = { api: [], apiServers: [], access: undefined };
    planServices(context, round, services, steps);
    const nodePolicy = planAdmission(context, round, name);
    planNodes(context, round, [prepared], { ...steps, nodePolicy, controllers: [], services, settled: true });
    return round;
  };
}

const isInstalled = (context: PlanContext, host: LiveHost): boolean =>
  desiredStateOf(context)(host).units.every((unit) => isEstablished(host, unit.name));

/** For a Node that is not Ready. It has no pods in service, and could not be drained, so nothing is gained by waiting. */
const needsRepair = (context: PlanContext, host: LiveHost): boolean =>
  context.inScope(host) &&
  (!runsCurrentFiles(context, host) || diffFiles(desiredStateOf(context)(host), host.state.files, context).size > 0);

/** The agent reads them for each call, so this restarts nothing, and lets `apply` reach the host again. */
function planAgentCredentials(context: PlanContext, round: RoundBuilder, host: LiveHost): void {
  const desired = desiredStateOf(context)(host);
  const changes = [...diffFiles(desired, host.state.files, context)];
  planFiles(host, desired, new Map(changes.filter(([path]) => AGENT_CREDENTIALS.includes(path))), round);
}

const otherMachine = (name: string): Refusal => ({
  code: 'conflict',
  message: `${name} has joined already as another machine, and a script cannot replace it`,
  fix: `If the machine was re-imaged, run kubectl delete node ${name}, and then this script again.`,
});

const notNow = (message: string): Refusal => ({ code: NOT_NOW, message, fix: 'The script tries again.' });

function whyNotNow({ observed }: PlanContext): Refusal | undefined {
  const other = conflictWith('join by script', observed);
  if (other) return notNow(`${other.what} is in progress`);
  return observed.api ? undefined : notNow('the API is unreachable from this control-plane host');
}

function checkArchitecture({ live }: PlanContext, { name, state }: LiveHost): Refusal | undefined {
  const own = live.find(isControlPlane)?.state.facts.arch;
  if (!state.facts.arch || state.facts.arch === own) return undefined;
  const message = `${name} is ${state.facts.arch}, and the control plane has binaries only for ${own}`;
  return { code: 'unfit-host', message, fix: 'Install it over SSH.' };
}

/** It only adds a name, since this host's idea of the site may be older than the policy. */
function planAdmission({ observed }: PlanContext, round: RoundBuilder, name: string): StepId {
  const live = observed.api?.objects ?? {};
  const names = unique([...admittedNodes(live), name]).sort();
  const objects = renderNodePolicy(names).filter((object) => !contains(live[objectKey(object)], object));
  if (objects.length === 0) return undefined;
  const action = { kind: 'apply-objects', objects } as const;
  return round.add({ verb: 'objects:node-policy', host: null, summary: `allow ${name} to register as a Node`, action });
}
