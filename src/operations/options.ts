import { GarboardError } from '../errors/error.ts';
import { NOT_BOOTSTRAPPED, type Request } from '../plan/core/context.ts';
import { WAIVERS } from '../plan/core/waivers.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { unique } from '../util/lists.ts';
import { RELEASE } from '../util/release.ts';

export interface ReadOptions {
  signal?: AbortSignal;
}

export interface PlanOptions extends ReadOptions {
  /** Waivers, such as `remove-host=w3`. */
  allow?: string[];
  /** Narrows the run to these hosts. */
  limit?: string[];
}

const TARGETED = /^(remove-host|remove-role|skip-host|change-setting|delete-data)=.+$/;

export function requestOf(
  { site, removals = [] }: Pick<LoadedSite, 'site' | 'removals'>,
  options: PlanOptions = {},
): Request {
  const allow = unique([...(options.allow ?? []), ...removals.map((name) => `remove-host=${name}`)]);
  const unknown = allow.find((waiver) => !TARGETED.test(waiver) && !WAIVERS.some((known) => known === waiver));
  if (unknown !== undefined) {
    throw new GarboardError('unknown-waiver', `--allow ${unknown} is not a known waiver`, {
      fix: `Use one of ${WAIVERS.join(', ')}. Some may name a host or a setting, as in remove-host=w3.`,
    });
  }
  return { site, allow, limit: options.limit, release: RELEASE, fresh: NOT_BOOTSTRAPPED };
}
