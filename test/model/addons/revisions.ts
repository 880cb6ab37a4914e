import { gzipSync } from 'node:zlib';
import type { KubeObject } from '../../../src/cluster/observed.ts';
import { perObject } from '../../../src/util/memo.ts';
import type { ApiData } from '../kubernetes.ts';

/** One revision of a Helm release. */
export interface Revision {
  name: string;
  namespace: string;
  version: number;
  status: string;
  chartVersion: string;
  values: object;
  manifest: string;
  /** Those of the manifest by their keys, as Helm sends them to the API. */
  objects: Record<string, KubeObject>;
  labels: Record<string, string>;
}

export type ReleaseName = Pick<Revision, 'name' | 'namespace'>;

/** Oldest first. */
export const historyOf = ({ revisions = [] }: ApiData, { name, namespace }: ReleaseName): Revision[] =>
  revisions.filter((each) => each.name === name && each.namespace === namespace);

export function setHistory(api: ApiData, release: ReleaseName, history: Revision[]): void {
  const former = historyOf(api, release);
  api.revisions = [...(api.revisions ?? []).filter((each) => !former.includes(each)), ...history];
}

/** Sets the status of the last revision, or of those that `chosen` picks. */
export function setStatus(
  api: ApiData,
  release: ReleaseName,
  status: string,
  chosen = (each: Revision) => each === historyOf(api, release).at(-1),
): void {
  const history = historyOf(api, release).map((each) => (chosen(each) ? { ...each, status } : each));
  setHistory(api, release, history);
}

const secretOf = perObject(({ name, namespace, version, status, chartVersion, values, manifest, labels }: Revision) => {
  const chart = { metadata: { name, version: chartVersion } };
  const text = JSON.stringify({ name, namespace, version, info: { status }, chart, config: values, manifest });
  const all: Record<string, string> = { ...labels, owner: 'helm', name, status };
  return {
    metadata: { name: `sh.helm.release.v1.${name}.v${version}`, namespace, labels: all },
    data: { release: btoa(gzipSync(text).toString('base64')) },
  };
});

/** The Secrets in which Helm keeps the revisions. */
export const releaseSecrets = ({ revisions = [] }: ApiData, namespace: string | undefined, selector: string) =>
  revisions
    .filter((each) => each.namespace === (namespace ?? each.namespace))
    .map(secretOf)
    .filter(({ metadata }) => selector.split(',').every((term) => matches(metadata.labels, term)));

function matches(labels: Record<string, string>, term: string): boolean {
  const [key, value] = term.replace('!', '').split('=');
  return (value === undefined ? key in labels : labels[key] === value) !== term.includes('!');
}
