import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';

const SIZE = { storage: '1Gi' };
const CLAIM = { accessModes: ['ReadWriteOnce'], resources: { requests: SIZE } };

export const core = (kind: string, name: string, more = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...metadata },
  ...more,
});

export const listOf = (...items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });

export const volume = (name: string) =>
  core('PersistentVolume', name, {
    spec: {
      capacity: SIZE,
      accessModes: CLAIM.accessModes,
      storageClassName: name,
      hostPath: { path: `/srv/${name}` },
    },
  });

/** It binds to the volume of the same name. */
export const claim = (name: string, metadata = {}) =>
  core('PersistentVolumeClaim', name, { spec: { ...CLAIM, storageClassName: name } }, metadata);

/** The last version is the stored one. */
export const crd = (plural: string, versions = ['v1'], fields = ['text']) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.example.com` },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: plural[0].toUpperCase() + plural.slice(1, -1), plural },
    versions: versions.map((name) => ({
      name,
      served: true,
      storage: name === versions.at(-1),
      schema: {
        openAPIV3Schema: {
          type: 'object',
          properties: Object.fromEntries(fields.map((field) => [field, { type: 'string' }])),
        },
      },
    })),
  },
});

/** It asks for its claims to be deleted with it. Helm does not wait for its pods. */
export const statefulSet = (name: string, replicas: number) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name },
  spec: {
    replicas,
    podManagementPolicy: 'Parallel',
    updateStrategy: { type: 'OnDelete' },
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: 'localhost/none' }] } },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: CLAIM }],
  },
});

/** Rejects every write to these resources in the namespace, since nothing listens at its port. */
export const deadWebhook = (namespace: string, resources: string[]) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'dead' },
  webhooks: [
    {
      name: 'dead.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: 'https://127.0.0.1:1' },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources }],
    },
  ],
});

/** Replaces the folder with a chart of these files, each a text or a list of documents. */
export function writeChartOf(folder: string, files: Record<string, string | object[]>) {
  rmSync(folder, { recursive: true, force: true });
  const all = { 'Chart.yaml': 'apiVersion: v2\nname: own\nversion: 1.0.0\n', ...files };
  for (const [name, content] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const text = typeof content === 'string' ? content : content.map((each) => stringify(each)).join('---\n');
    writeFileSync(join(folder, name), text);
  }
  return folder;
}
