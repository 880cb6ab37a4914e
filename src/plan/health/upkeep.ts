import { MIN_RENEWED_SECONDS } from '../../cluster/upkeep/settings.ts';
import type { PlanContext } from '../core/context.ts';

export const shortLifetimeWarnings = ({ site }: PlanContext): string[] =>
  site.pki.certificateLifetime < MIN_RENEWED_SECONDS
    ? [
        'pki.certificateLifetime is under 5m, so the certificates do not renew themselves: only garboard apply renews them.',
      ]
    : [];

/** The cluster still works. Once a certificate nears its end, that is a problem of its own. */
export const upkeepWarnings = ({ live }: PlanContext): string[] =>
  live.flatMap(({ name, state }) =>
    (state.upkeepFaults ?? []).map((fault) => `The daemon on ${name} reports that ${fault}.`),
  );
