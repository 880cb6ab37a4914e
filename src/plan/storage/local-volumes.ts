import { STORAGE } from '../../cluster/paths.ts';
import { LOCAL_CLASS } from '../../cluster/storage.ts';
import type { LiveHost, PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';
import { localVolumesOn } from './checks.ts';
import { claimOn } from './volumes.ts';

/** The claims whose volume is on this Node by name, and whose folder is not on the machine that now has the name. */
function strandedClaimsOn({ observed }: PlanContext, { name, state }: LiveHost): string[] {
  return localVolumesOn(observed, name)
    .filter(({ spec }) => !state.localVolumeFolders?.includes(spec.local?.path ?? ''))
    .flatMap((volume) => claimOn(volume) ?? []);
}

/** Another machine under a Node's name is a removal of the former one, as far as its volumes are concerned. */
export function checkLocalVolumes(context: PlanContext): Refusal[] {
  const newcomers = context.live.filter((host) => !host.state.record && context.inScope(host));
  return newcomers.flatMap((host) => {
    const claims = strandedClaimsOn(context, host);
    if (claims.length === 0) return [];
    const message = `the machine at ${host.ip} would replace ${host.name}, but does not have the ${LOCAL_CLASS} data of ${claims.join(', ')}`;
    const fix = `Bring the previous machine back, or copy its ${STORAGE}/local to this one, or delete those claims.`;
    return unlessAllowed('abandon-hosts', context.allow, message, fix).map((refusal) => ({
      ...refusal,
      code: 'only-copy',
    }));
  });
}

export function strandedClaimNotes(context: PlanContext): string[] {
  if (!context.site.storage?.local) return [];
  return context.live.flatMap((host) =>
    strandedClaimsOn(context, host).map(
      (claim) =>
        `The data of the claim ${claim} is not on ${host.name}, so its pod cannot start. Copy the data there, or delete the claim.`,
    ),
  );
}
