import type { KubeObject } from '../cluster/observed.ts';

const RBAC = 'rbac.authorization.k8s.io';

export function clusterRole(name: string, rules: object[]): KubeObject {
  return { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules };
}

export function clusterRoleBinding(name: string, role: string, subject: object): KubeObject {
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: role };
  return { apiVersion: `${RBAC}/v1`, kind: 'ClusterRoleBinding', metadata: { name }, roleRef, subjects: [subject] };
}

export function role(namespace: string, name: string, rules: object[]): KubeObject {
  return { apiVersion: `${RBAC}/v1`, kind: 'Role', metadata: { name, namespace }, rules };
}

/** To the Role of the same name. */
export function roleBinding(namespace: string, name: string, subject: object): KubeObject {
  const roleRef = { apiGroup: RBAC, kind: 'Role', name };
  return { apiVersion: `${RBAC}/v1`, kind: 'RoleBinding', metadata: { name, namespace }, roleRef, subjects: [subject] };
}
