import { parseAllDocuments } from 'yaml';
import { KEEP_ANNOTATION, KEPT_KINDS, type ObjectChange } from '../cluster/addons.ts';
import type { KubeObject } from '../cluster/observed.ts';
import { HELM_YAML } from '../desired/addons/helm-yaml.ts';
import { toYaml } from '../render/files.ts';
import { same } from '../util/compare.ts';
import { isMap, merged } from '../util/json.ts';
import { MASK } from '../util/masking/mask.ts';

/** Shorter ones would be found in all sorts of text. */
const MIN_SECRET_LENGTH = 4;

export const RETAIN_CLAIMS = {
  spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' } },
};

export const objectsIn = (manifest: string): KubeObject[] =>
  parseAllDocuments(manifest, HELM_YAML).flatMap((document) =>
    flattened(JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: -1 })))),
  );

/** As Helm takes lists apart, at any depth. The items of a typed list may leave out their kind. */
function flattened(value: unknown): KubeObject[] {
  if (!isMap(value) || typeof value.kind !== 'string') return [];
  const { apiVersion, kind, items, metadata } = value;
  if (Array.isArray(items))
    return items.flatMap((item: object) => flattened({ apiVersion, kind: kind.replace(/List$/, ''), ...item }));
  return isMap(metadata) && items !== null ? [value as KubeObject] : [];
}

export const labelOf = ({ kind, metadata: { namespace, name } }: KubeObject): string =>
  `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

export const annotationOf = ({ metadata }: Pick<KubeObject, 'metadata'>, key: string): string | undefined =>
  (metadata.annotations as Record<string, string> | undefined)?.[key];

export const isStatefulSet = ({ apiVersion, kind }: KubeObject): boolean =>
  apiVersion === 'apps/v1' && kind === 'StatefulSet';

export const isKept = (object: KubeObject): boolean =>
  KEPT_KINDS.includes(object.kind) || annotationOf(object, KEEP_ANNOTATION) === 'keep';

/** What stays once these have been removed. */
export const keptOf = (objects: KubeObject[]): string[] =>
  objects.flatMap((object) => {
    if (isKept(object)) return labelOf(object);
    const { volumeClaimTemplates } = (object.spec ?? {}) as { volumeClaimTemplates?: unknown[] };
    return isStatefulSet(object) && volumeClaimTemplates?.length
      ? `the PersistentVolumeClaims of ${labelOf(object)}`
      : [];
  });

/** Every StatefulSet reaches the API like this, whatever its chart says. */
export const retainingClaims = (object: KubeObject): KubeObject =>
  isStatefulSet(object) ? (merged(object, RETAIN_CLAIMS) as KubeObject) : object;

/** As the API would store it, as far as that is known without asking. */
export function asStored({ status: _status, ...written }: KubeObject): KubeObject {
  const object = retainingClaims(withoutNulls(written) as KubeObject);
  const { stringData, ...rest } = object;
  if (object.apiVersion !== 'v1' || object.kind !== 'Secret' || !isMap(stringData)) return object;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString('base64')]);
  return encoded.length > 0 ? { ...rest, data: merged(rest.data, Object.fromEntries(encoded)) } : rest;
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) => (inner === null ? [] : [[key, withoutNulls(inner)]])),
  );
}

/** Without what the API server adds for itself. */
export function essenceOf({ status: _status, metadata, ...object }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations } = metadata;
  return { ...object, metadata: { name, namespace, labels, annotations } };
}

/** Hides these texts wherever they turn up, also in base64. */
export const hiderOf =
  (secrets: string[]): ((text: string) => string) =>
  (text) =>
    secrets
      .filter(({ length }) => length >= MIN_SECRET_LENGTH)
      .flatMap((secret) => [Buffer.from(secret).toString('base64'), JSON.stringify(secret).slice(1, -1), secret])
      .reduce((rest, secret) => rest.replaceAll(secret, MASK), text);

/** `other` is the version to compare with, so that a Secret's diff shows which of its keys change. */
function shown(object: KubeObject, hide: (text: string) => string, other?: KubeObject): string {
  const masked = (field: 'data' | 'stringData'): object | false => {
    const [own, theirs] = [object[field], other?.[field]];
    if (object.kind !== 'Secret' || !isMap(own)) return false;
    const isChanged = (key: string): boolean => isMap(theirs) && key in theirs && theirs[key] !== own[key];
    return {
      [field]: Object.fromEntries(Object.keys(own).map((key) => [key, isChanged(key) ? `${MASK}, changed` : MASK])),
    };
  };
  const whole = JSON.stringify({ ...object, ...masked('data'), ...masked('stringData') }, (key, value: unknown) =>
    // kubectl keeps a copy of the whole object there.
    key.endsWith('/last-applied-configuration') ? MASK : typeof value === 'string' ? hide(value) : value,
  );
  return toYaml(JSON.parse(whole));
}

export function changeOf(
  reason: ObjectChange['reason'],
  [before, after]: [KubeObject | undefined, KubeObject],
  hide: (text: string) => string,
): ObjectChange {
  return { object: labelOf(after), reason, before: before && shown(before, hide), after: shown(after, hide, before) };
}

/** `namespace` is for the objects that name none. */
export function changesBetween(
  before: KubeObject[],
  after: KubeObject[],
  hide: (text: string) => string,
  namespace = '',
): ObjectChange[] {
  const keyOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
    [String(apiVersion).replace(/[^/]*$/, ''), kind, metadata.namespace || namespace, metadata.name].join(' ');
  const left = new Map(before.map((object) => [keyOf(object), retainingClaims(object)]));
  const changes = after.map(retainingClaims).flatMap((object) => {
    const former = left.get(keyOf(object));
    left.delete(keyOf(object));
    return same(former, object) ? [] : changeOf(former ? 'changed' : 'new', [former, object], hide);
  });
  const gone = [...left.values()].map(
    (object): ObjectChange => ({ object: labelOf(object), reason: isKept(object) ? 'kept' : 'removed' }),
  );
  return [...changes, ...gone];
}

type PodTemplate = Pick<KubeObject, 'metadata'> & { spec?: { volumes?: { name: string; emptyDir?: object }[] } };

export const podTemplateOf = (workload: KubeObject | undefined): PodTemplate | undefined =>
  (workload?.spec as { template?: PodTemplate } | undefined)?.template;

/** The workload that has an `emptyDir` of this name, if its pods are to be replaced. */
export function podDataLost(before: KubeObject[], after: KubeObject[], volume: string | undefined): string | undefined {
  const holder = before.find((object) =>
    podTemplateOf(object)?.spec?.volumes?.some(({ name, emptyDir }) => name === volume && emptyDir),
  );
  const next = holder && after.find((object) => labelOf(object) === labelOf(holder));
  return holder && !same(podTemplateOf(holder), podTemplateOf(next)) ? labelOf(holder) : undefined;
}

interface Workload {
  metadata: { generation?: number };
  spec?: { replicas?: number; updateStrategy?: { type?: string } };
  status?: Partial<Record<string, number>>;
}

/** Only Deployments, StatefulSets and DaemonSets count. */
export function whyUnready(object: KubeObject): string | undefined {
  const { metadata, spec, status = {} } = object as Workload;
  const counts: Partial<Record<string, [number | undefined, number | undefined]>> = {
    Deployment: [status.availableReplicas, spec?.replicas],
    StatefulSet: [status.readyReplicas, spec?.replicas],
    DaemonSet: [status.numberReady, status.desiredNumberScheduled],
  };
  const count = object.apiVersion === 'apps/v1' ? counts[object.kind] : undefined;
  if (!count) return undefined;
  if (status.observedGeneration !== metadata.generation)
    return `the controller has not observed the latest change to ${labelOf(object)} yet`;
  const [ready = 0, wanted = 0] = count;
  return ready < wanted ? `${ready} of ${wanted} pods of ${labelOf(object)} are ready` : undefined;
}

/** Those of every container in a pod's template, wherever that is. */
export function imagesIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    /^(c|initC)ontainers$/.test(key) && Array.isArray(inner)
      ? inner.flatMap((container) => (isMap(container) && typeof container.image === 'string' ? container.image : []))
      : imagesIn(inner),
  );
}
