import type { ApiAccess } from '../../cluster/daemon/api-access.ts';
import { LEDGER } from '../../cluster/daemon/load-balancer.ts';
import type { KubeObject } from '../../cluster/observed.ts';
import { DAEMON_USERS } from '../../cluster/users.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from '../../render/desired.ts';
import { authorityCert, keyPair } from '../../render/files.ts';
import { clusterRole, clusterRoleBinding, role, roleBinding } from '../../render/rbac.ts';
import { LOCAL_API_URL } from '../local-load-balancer/local-load-balancer.ts';

type Job = 'allocator' | 'speaker';

export const WATCH = ['list', 'watch'];

export function credentialsOf(
  cluster: ClusterSpec,
  host: HostSpec,
  job: Job,
): { api: ApiAccess; files: DesiredFile[] } {
  const ca = authorityCert(cluster, 'cluster');
  const [cert, key] = keyPair(cluster, host, job);
  return { api: { servers: [LOCAL_API_URL], ca: ca.path, cert: cert.path, key: key.path }, files: [ca, cert, key] };
}

export function rbacOf(job: Job, rules: object[], ledgerVerbs: string[]): KubeObject[] {
  const name = DAEMON_USERS[job];
  const user = { kind: 'User', name };
  const ledger = { apiGroups: [''], resources: ['configmaps'], resourceNames: [LEDGER.name], verbs: ledgerVerbs };
  return [
    clusterRole(name, rules),
    clusterRoleBinding(name, name, user),
    role(LEDGER.namespace, name, [ledger]),
    roleBinding(LEDGER.namespace, name, user),
  ];
}
