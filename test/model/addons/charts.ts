import type { KubeObject } from '../../../src/cluster/observed.ts';
import type { Addon } from '../../../src/desired/addons/addon.ts';

/**
 * Every chart is the same one: a ConfigMap with its values, and a Deployment whose image has the chart's version.
 * The values `image`, `claim` and `extra` set the image, and add a PersistentVolumeClaim and a Service.
 */
export function manifestOf({ name, source, values }: Addon): string {
  if (source.kind === 'manifests') return source.text;
  const image = typeof values.image === 'string' ? values.image : `${name}:${versionOf(source)}`;
  const metadata = { name };
  const template = { metadata: { labels: { name } }, spec: { containers: [{ name, image }] } };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { values: JSON.stringify(values) } },
    values.claim && { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata },
    values.extra && { apiVersion: 'v1', kind: 'Service', metadata },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas: 1, template } },
  ]
    .flatMap((object) => (object ? JSON.stringify(object) : []))
    .join('\n---\n');
}

export const versionOf = (source: Addon['source']): string => (source.kind === 'remote' ? source.version : '1.0.0');

/** The value `crd` is the only API version of the one CRD in the folder `crds`. */
export function crdsOf({ name, values: { crd } }: Addon): KubeObject[] {
  const metadata = { name: `${name}.example.com` };
  const spec = { versions: [{ name: crd }] };
  return crd ? [{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec }] : [];
}
