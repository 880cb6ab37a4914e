import type { Observed } from '../cluster/observed.ts';
import { whyNotAdd, whyNotRemove, whyNotStop } from '../cluster/upkeep/quorum.ts';
import { isControlPlane } from '../schema/roles.ts';
import type { Site } from '../schema/site.ts';
import { servesApi } from './core/context.ts';
import { membersOf, votersOf } from './core/members.ts';
import type { Precondition } from './core/step.ts';

/** Why a step must not run now, by the same rules that planned it. */
export function whyNot(check: Precondition, site: Site, observed: Observed): string | undefined {
  const voters = votersOf(membersOf(site, observed));
  switch (check.kind) {
    case 'can-stop-api-server': {
      const others = site.hosts.filter((host) => isControlPlane(host) && host.name !== check.host);
      const spared =
        others.length === 0 ||
        !servesApi(observed.hosts[check.host]) ||
        others.some(({ name }) => servesApi(observed.hosts[name]));
      return spared ? undefined : 'no other API server is ready';
    }
    case 'can-stop-member': {
      const member = voters.find(({ name }) => name === check.host);
      return member && whyNotStop(voters, member);
    }
    case 'can-add-member':
      return observed.etcd ? whyNotAdd(voters) : 'etcd has no quorum';
    case 'can-remove-member': {
      const member = voters.find(({ id }) => id === check.memberId);
      return observed.etcd ? member && whyNotRemove(voters, member) : 'etcd has no quorum';
    }
  }
}
