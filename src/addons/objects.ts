import { parseAllDocuments } from 'yaml';
import { KEPT_KINDS, type ObjectChange } from '../cluster/addons.ts';
import { same } from '../cluster/compare.ts';
import { isMap } from '../cluster/json.ts';
import type { KubeObject } from '../cluster/observed.ts';
import { MASK } from '../diagnose/mask.ts';
import { toYaml } from '../render/files.ts';

/** Shorter ones would be found in all sorts of text. */
const SHORTEST_SECRET = 4;

export function objectsIn(manifest: string): KubeObject[] {
  const documents = parseAllDocuments(manifest, { version: '1.1', uniqueKeys: false });
  const all = documents.map((document) => JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: -1 }))) as unknown);
  return all
    .flatMap((each) =>
      isMap(each) && Array.isArray(each.items) && String(each.kind).endsWith('List') ? each.items : [each],
    )
    .filter((each): each is KubeObject => isMap(each) && typeof each.kind === 'string' && isMap(each.metadata));
}

const labelOf = ({ kind, metadata: { namespace, name } }: KubeObject): string =>
  `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

/** Hides these texts wherever they turn up, also in base64. */
export const hiderOf =
  (secrets: string[]): ((text: string) => string) =>
  (text) =>
    secrets
      .filter(({ length }) => length >= SHORTEST_SECRET)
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

export function changesBetween(
  before: KubeObject[],
  after: KubeObject[],
  hide: (text: string) => string,
): ObjectChange[] {
  const left = new Map(before.map((object) => [labelOf(object), object]));
  const changes = after.flatMap((object) => {
    const former = left.get(labelOf(object));
    left.delete(labelOf(object));
    return same(former, object) ? [] : changeOf(former ? 'changed' : 'new', [former, object], hide);
  });
  const gone = [...left].map(
    ([object, { kind }]): ObjectChange => ({ object, reason: KEPT_KINDS.includes(kind) ? 'kept' : 'removed' }),
  );
  return [...changes, ...gone];
}

interface Workload {
  metadata: { generation?: number };
  spec?: { replicas?: number; updateStrategy?: { type?: string } };
  status?: Partial<Record<string, number>>;
}

/** Only what runs pods for good has a say. */
export function whyUnready(object: KubeObject): string | undefined {
  const { metadata, spec, status = {} } = object as Workload;
  const counts: Partial<Record<string, [number | undefined, number | undefined]>> = {
    Deployment: [status.availableReplicas, spec?.replicas],
    StatefulSet: [status.readyReplicas, spec?.replicas],
    DaemonSet: [status.numberReady, status.desiredNumberScheduled],
  };
  const count = object.apiVersion === 'apps/v1' ? counts[object.kind] : undefined;
  if (!count) return undefined;
  if (status.observedGeneration !== metadata.generation) return `${labelOf(object)} has yet to take up its change`;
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
