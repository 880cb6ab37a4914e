import { parse } from 'yaml';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import type { Site } from '../../schema/site.ts';
import { byName } from '../../util/compare.ts';
import { perObject } from '../../util/memo.ts';
import { type Secret, textOf } from '../../util/secret.ts';
import { HELM_YAML } from './helm-yaml.ts';
import { DATA_VOLUMES, entriesOf, presetNamesOf } from './presets.ts';
import { mergeValues, type Values, valuesAt } from './values.ts';

export type ChartSource =
  /** `chart` is an oci:// address where there is no repository. */
  | { kind: 'remote'; chart: string; repository?: string; version: string }
  | { kind: 'path'; path: string }
  | { kind: 'manifests'; text: string };

/** One Helm release, be it the user's or a preset's. It holds secrets, so no step does. */
export interface Addon {
  name: string;
  namespace: string;
  source: ChartSource;
  values: Values;
  /** The paths of the values that are secret. */
  secretPaths: string[];
  needs: string[];
  depth: number;
  privileged: boolean;
  images: string[];
  seconds: number;
  isPreset: boolean;
  /** The volume in which a preset's pod keeps its data. */
  dataVolume?: string;
}

/** Each comes after all that it needs. */
export const addonsOf = perObject((site: Site): Addon[] => {
  const entries = entriesOf(site);
  const presets = presetNamesOf(site);
  const depths = new Map<string, number>();
  const depthOf = (name: string): number => {
    const depth = depths.get(name) ?? Math.max(-1, ...(entries.get(name)?.needs ?? []).map(depthOf)) + 1;
    depths.set(name, depth);
    return depth;
  };
  return [...entries]
    .map(([name, entry]) => ({
      name,
      namespace: entry.namespace ?? name,
      source: sourceOf(entry),
      values: valuesOf(entry),
      secretPaths: Object.keys(entry.secretValues ?? {}),
      needs: entry.needs ?? [],
      depth: depthOf(name),
      privileged: entry.privileged === true,
      images: entry.images ?? [],
      seconds: entry.timeout ?? site.timeouts.wait,
      isPreset: presets.includes(name),
      dataVolume: presets.includes(name) ? DATA_VOLUMES[name] : undefined,
    }))
    .sort((a, b) => a.depth - b.depth || byName(a, b));
});

function sourceOf({ chart = '', repository, version = '', path, manifests }: AddonEntry): ChartSource {
  if (manifests) return { kind: 'manifests', text: manifests.map((file) => file.reveal() ?? '').join('\n---\n') };
  return path ? { kind: 'path', path: textOf(path) } : { kind: 'remote', chart, repository, version };
}

const valuesIn = (file: Secret): Values | undefined => parse(file.reveal() ?? '', HELM_YAML) ?? undefined;

function valuesOf({ valuesFiles = [], values, secretValues = {} }: AddonEntry): Values {
  const secrets = Object.entries(secretValues).map(([path, secret]) => valuesAt(path, textOf(secret)));
  // Helm gets them as JSON and gives them back so, which has no dates.
  return JSON.parse(JSON.stringify(mergeValues(...valuesFiles.map(valuesIn), values, ...secrets))) as Values;
}

export function describeSource(source: ChartSource): string {
  if (source.kind === 'remote') return `${source.chart} ${source.version}`;
  return source.kind === 'path' ? `the chart ${source.path.split('/').at(-1)}` : 'its manifests';
}
