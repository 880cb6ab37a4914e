import type { Diagnostic } from '../errors/diagnostic.ts';
import { examine } from '../observe/foreign.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { type FromHostOptions, sshTargetOf, withoutSiteFile } from '../operations/from-host.ts';
import { plan } from '../operations/read.ts';
import { isEtcd } from '../schema/roles.ts';
import { Budget } from './core/limits.ts';
import { Report } from './core/report.ts';
import { type ImportedSite, siteOfDraft } from './import-site.ts';
import { discover } from './kubeadm/discover.ts';
import { describeCluster } from './kubeadm/running-cluster.ts';
import { Draft } from './write/draft.ts';
import { etcdSizeFor } from './write/hosts.ts';

export interface Adoption extends ImportedSite {
  /** `apply` refuses until each is cleared. */
  blockers: Pick<Diagnostic, 'message' | 'fix'>[];
}

/** The site file of a cluster that kubeadm runs, given one of its control-plane hosts. It changes nothing. */
export async function adopt(host: string, options: FromHostOptions = {}): Promise<Adoption> {
  const ssh = await sshTargetOf(host, options, 'adopt');
  const unknown = withoutSiteFile();
  const { found, obstacles } = await withRealWorld(unknown, options, async (world) => {
    const cluster = await discover(world, ssh);
    const readings = cluster.hosts.flatMap(({ name, reading }) => (reading ? [[name, reading] as const] : []));
    return { found: cluster, obstacles: examine(Object.fromEntries(readings), world.pki).foreign.obstacles };
  });

  const draft = new Draft(new Report(), new Budget());
  draft.isRunning = true;
  const plans = describeCluster(draft, found, ssh);
  const members = plans.filter(({ roles }) => isEtcd({ roles: roles.map(({ role }) => role) })).length;
  const { site, ...imported } = siteOfDraft(draft, plans, {
    source: host,
    heading: [`Read from the cluster of ${ssh.address}.`],
  });
  const blockers: Adoption['blockers'] = [...found.unreachable, ...obstacles];
  if (found.unreachable.length === 0 && members !== etcdSizeFor(members))
    blockers.push({ message: `etcd has ${members} members`, fix: 'Add or remove some, so that it has 1, 3 or 5.' });
  // The planner has the last word, so that the report and apply cannot disagree.
  if (site && blockers.length === 0) {
    // With a crictl of its own, it asks no release site for one.
    const offline = { ...site, artifacts: { ...site.artifacts, crictl: unknown.file } };
    const { refusals } = await plan({ ...unknown, site: offline }, { allow: ['adopt'], signal: options.signal });
    blockers.push(...refusals);
  }
  return { ...imported, blockers: blockers.map(({ message, fix }) => ({ message, fix })) };
}
