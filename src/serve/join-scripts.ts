import { trustBundle } from '../cluster/keys.ts';
import { EMPTY_ENTRY, servedObject, servedOf } from '../cluster/served.ts';
import { hostCredential } from '../cluster/upkeep/certificates.ts';
import { JOINING_USER } from '../cluster/users.ts';
import { renderJoinScript } from '../components/index.ts';
import type { Backend } from '../render/desired.ts';
import type { Issuer } from '../run/credential-history.ts';
import { isControlPlane } from '../schema/roles.ts';
import { same } from '../util/compare.ts';
import { isoTime } from '../util/time.ts';
import { type Applicant, admit } from './admit.ts';
import type { OpenCluster } from './cluster.ts';
import { Rejection } from './rejection.ts';

export const SCRIPT_SECONDS = 3600;

export interface IssuedScript {
  script: string;
  /** Milliseconds since 1970. */
  expires: number;
}

export function requireService({ record }: OpenCluster): void {
  if (record.settings.serve) return;
  const fix = 'Add serve: {} to the site file, or a host with join: script, and run garboard apply.';
  throw new Rejection('conflict', 'the control-plane hosts do not run the join service', fix);
}

export async function issueScript(
  cluster: OpenCluster,
  host: Backend,
  seconds: number,
  issuer: Issuer,
  user: string = JOINING_USER,
): Promise<IssuedScript> {
  const { site, keys, world, record } = cluster;
  const credential = await world.pki.issue(keys, hostCredential(user, host), seconds * 1000);
  const controlPlane = record.hosts.filter(isControlPlane);
  const script = renderJoinScript({
    site: site.name,
    host,
    controlPlane,
    ca: trustBundle(keys, 'cluster'),
    credential,
  });
  const { expires } = credential;
  await cluster.recordCredential(issuer, {
    kind: 'join-script',
    subject: host.name,
    groups: [],
    expires: isoTime(expires),
  });
  return { script, expires };
}

/** Notes what the caller says of the host, and issues its script. */
export async function register(cluster: OpenCluster, applicant: Applicant, operator: string): Promise<IssuedScript> {
  requireService(cluster);
  const { name } = applicant;
  const entry = admit(cluster, applicant);
  const former = new Map(Object.entries(servedOf(cluster.declared, cluster.observed))).get(name);
  if (!same(entry, former ?? EMPTY_ENTRY)) await cluster.viaApi((kube) => kube.apply(servedObject(name, entry)));
  return issueScript(cluster, applicant, SCRIPT_SECONDS, { operator, command: 'serve' });
}
