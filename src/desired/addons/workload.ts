import type { KubeObject } from '../../cluster/observed.ts';
import { toYaml } from '../../render/files.ts';
import { clusterRole, clusterRoleBinding } from '../../render/rbac.ts';
import type { ProgramSettings } from '../../schema/preset-schema.ts';
import { PublicText } from '../../util/secret.ts';
import { mergeValues, type Values } from './values.ts';

// What the presets whose objects garboard writes have in common.

const NOBODY = 65534;

export const WATCH = ['get', 'list', 'watch'];

export const manifestOf = (objects: KubeObject[]): PublicText[] => [
  new PublicText('preset', objects.map((each) => toYaml(each)).join('---\n')),
];

export const ENFORCE_LABEL = 'pod-security.kubernetes.io/enforce';

export const privilegedNamespace = (name: string): KubeObject => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels: { [ENFORCE_LABEL]: 'privileged' } },
});

export const accountOf = (name: string, namespace: string, rules: object[]): KubeObject[] => [
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
  clusterRole(`garboard:${name}`, rules),
  clusterRoleBinding(`garboard:${name}`, `garboard:${name}`, { kind: 'ServiceAccount', name, namespace }),
];

export interface Program extends Values {
  name: string;
  /** Without its tag. */
  image: string;
  version: string;
  args: string[];
}

export const UNPRIVILEGED = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
};

export function containerOf({ image, version, args, ...container }: Program, own: ProgramSettings = {}): Values {
  const base = {
    ...container,
    image: own.image ?? `${image}:v${(own.version ?? version).replace(/^v/, '')}`,
    // Kubernetes would fill in $(NAME).
    args: [...args, ...(own.args ?? []).map((arg) => arg.replaceAll('$', '$$$$'))],
    securityContext: UNPRIVILEGED,
  };
  return mergeValues(base, own.values);
}

export function workloadOf(kind: string, name: string, spec: object, pod: object, annotations?: object): KubeObject {
  const labels = { 'app.kubernetes.io/name': name };
  const securityContext = {
    runAsNonRoot: true,
    runAsUser: NOBODY,
    runAsGroup: NOBODY,
    fsGroup: NOBODY,
    seccompProfile: { type: 'RuntimeDefault' },
  };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, labels },
    spec: {
      ...spec,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { securityContext, ...pod } },
    },
  };
}
