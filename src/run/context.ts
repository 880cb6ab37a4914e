import type { ClusterKeys } from '../cluster/keys.ts';
import type { Host } from '../host/host.ts';
import type { Observer } from '../observe/observer.ts';
import type { World } from '../observe/world.ts';
import type { Step } from '../plan/step.ts';
import type { Site } from '../site/site.ts';
import type { RunEvent } from './events.ts';

export interface RunContext {
  world: World;
  site: Site;
  observer: Observer;
  /** The cluster's keys, or those that this run would found it with. */
  keys: () => ClusterKeys;
  emit: (event: RunEvent) => void;
  /** Throws if the lock on any core host has been lost. */
  requireLocks: () => void;
}

export interface StepContext extends RunContext {
  step: Step;
  /** The name of the step's host. */
  name: string;
  host: () => Host;
}
