import type { CertificateSpec } from './keys.ts';

export const API_USER: CertificateSpec = {
  authority: 'cluster',
  commonName: 'garboard',
  group: 'system:masters',
  usages: ['client'],
};

/** Its rights come from a binding, which can be taken away, unlike those of `system:masters`. */
export const ADMIN_USER = { commonName: 'kubernetes-admin', group: 'garboard:cluster-admins' };

/** Each is followed by a host's name. They have no rights in Kubernetes, and mean something only to the join service. */
export const AGENT_USER = 'garboard:agent:';
export const JOINING_USER = 'garboard:joining:';
/** Of a script for a host that has a Node, which only someone with SSH to the control plane can get. */
export const RETURNING_USER = 'garboard:returning:';

/** The daemon's controllers. Each has a certificate and a ClusterRole of this name. */
export const DAEMON_USERS = {
  routes: 'garboard:routes',
  policy: 'garboard:policy',
  allocator: 'garboard:allocator',
  speaker: 'garboard:speaker',
} as const;
