import type { ClusterKeys } from '../cluster/keys.ts';
import type { Host, Payload } from '../host/host.ts';
import type { Observer } from '../observe/observer.ts';
import type { World } from '../observe/world.ts';
import type { Step } from '../plan/core/step.ts';
import type { Site } from '../schema/site.ts';
import type { RunEvent } from './events.ts';
import type { Locks } from './locks.ts';

export interface RunContext {
  world: World;
  site: Site;
  observer: Observer;
  /** The cluster's keys. A fingerprint picks among those that this run holds ready. */
  keys: (fingerprint?: string) => ClusterKeys;
  /** The snapshot that this run restores, or the image archive that it loads. */
  payload?: Payload;
  locks: Locks;
  /** The add-ons that this run has installed or repaired. */
  settledAddons: Set<string>;
  /** The hosts that have come back from a reboot. A step that was to reboot one only if needed does not tell. */
  rebooted: string[];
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
