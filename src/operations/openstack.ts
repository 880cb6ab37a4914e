import { type CloudOptions, withHeat } from '../openstack/client/connect.ts';
import type { StackEvent } from '../openstack/client/heat.ts';
import type { StackRun } from '../openstack/context.ts';
import {
  type ApproveStack,
  convergeStack,
  destroyStack,
  previewStack,
  type StackOutcome,
} from '../openstack/converge.ts';
import { desiredStackOf } from '../openstack/plan/desired-stack.ts';
import type { StackPlan } from '../openstack/plan/steps.ts';
import { designOf } from '../openstack/template/design.ts';
import type { Template } from '../openstack/template/hot.ts';
import type { RunEvent } from '../run/events.ts';
import type { Approve } from '../run/loop.ts';
import type { SiteDesign } from '../site/load/load.ts';
import { requireSecrets } from '../site/load/require-secrets.ts';
import { apply, type ChangeOptions } from './change.ts';
import { requestOf } from './options.ts';
import { observe } from './read.ts';

export interface StackPlanOptions extends CloudOptions {
  /** Waivers, such as `remove-host=prod-w-3`. */
  allow?: string[];
}

export interface StackChangeOptions extends StackPlanOptions {
  approve: ApproveStack;
  onStackEvent?: (event: StackEvent) => void;
}

export interface StackApplyOptions extends StackChangeOptions, Pick<ChangeOptions, 'lockTimeout' | 'keepKeys'> {
  /** Is shown the plan of the ordinary apply by which hosts leave the cluster. */
  approveDrain: Approve;
  onEvent?: (event: RunEvent) => void;
}

/** The Heat template of a new stack for the site's pools. It contacts nothing. */
export function openstackTemplate(loaded: SiteDesign): Template {
  requireCa(loaded);
  return desiredStackOf(designOf(loaded.site), undefined).template;
}

/** What `openstackApply` would do. */
export function openstackPlan(loaded: SiteDesign, options: StackPlanOptions = {}): Promise<StackPlan> {
  return withRun(loaded, options, previewStack);
}

/** Makes the stack match the pools, and writes the stack file. A host leaves the cluster before its machine goes. */
export function openstackApply(loaded: SiteDesign, options: StackApplyOptions): Promise<StackOutcome> {
  return withRun(loaded, options, (run) => convergeStack(run, options.approve));
}

/** Deletes the stack and the stack file. It needs the waiver `destroy-cluster`, and hosts that have been reset. */
export function openstackDestroy(loaded: SiteDesign, options: StackChangeOptions): Promise<StackOutcome> {
  return withRun(loaded, options, (run) => destroyStack(run, options.approve));
}

const requireCa = (loaded: SiteDesign): void =>
  requireSecrets(loaded, { openstack: { ca: loaded.site.openstack?.ca } });

async function withRun<Result>(
  loaded: SiteDesign,
  options: Partial<StackApplyOptions>,
  work: (run: StackRun) => Promise<Result>,
): Promise<Result> {
  const {
    signal,
    pollMs,
    lockTimeout,
    keepKeys,
    onEvent,
    onStackEvent = () => {},
    approveDrain = () => false,
  } = options;
  const design = designOf(loaded.site);
  const allow = [...requestOf(loaded, options).allow];
  requireCa(loaded);
  const cluster: StackRun['cluster'] = {
    observe: (site) => observe(site, { signal }),
    apply: (site) => apply(site, { allow, signal, lockTimeout, keepKeys, onEvent, approve: approveDrain }),
  };
  return withHeat(design, { env: loaded.source.env, signal, pollMs }, (heat) =>
    work({ loaded, design, heat, allow, cluster, onEvent: onStackEvent }),
  );
}
