import { withCommas } from '../../util/words.ts';
import { parseLiteral } from '../ansible/literal.ts';
import { badSource } from '../core/bad-source.ts';
import { collectionData, type Data, isScalar, mapOf, openData, scalarData } from '../core/data.ts';
import { Setting } from '../core/setting.ts';
import { filesUnder, type Reading, readSource } from '../read/files.ts';
import type { Job } from '../read/job.ts';
import { isParameter } from './names.ts';
import { PRINT_AS_JSON, readPrinted } from './printed.ts';

export interface Documents {
  /** Environments and printed stacks, and bare maps of parameters. In each list the last file comes first. */
  environments: Setting[];
  parameters: Setting[];
  cluster?: Setting;
  template?: Setting;
}

const SECTIONS = ['parameters', 'parameter_defaults', 'labels'];
const MAX_DOCUMENTS = 1000;
const ONE_CLUSTER = 'Pass the files of one cluster only.';
const FIX = 'Pass a Heat environment, or the output of: openstack coe cluster template show NAME -f json';

export async function readMagnum(job: Job): Promise<Documents> {
  const found: Documents = { environments: [], parameters: [] };
  let count = 0;
  let skipped: Error | undefined;
  for (const file of await filesUnder(job.paths, /\.(ya?ml|json|txt|env|sh)$|^[^.]*$/i, job)) {
    for (const printed of readPrinted(file, await readSource(file, job), job)) {
      if (++count > MAX_DOCUMENTS)
        throw badSource(
          printed.place,
          `there are more documents than the limit of ${withCommas(MAX_DOCUMENTS)}`,
          ONE_CLUSTER,
        );
      const names = new Set([...(mapOf(printed)?.keys() ?? [])].map((name) => name.trim().toLowerCase()));
      const kind = kindOf(names);
      if (typeof kind !== 'string') {
        job.report.add('dropped', { path: 'a document', place: printed.place }, kind.why);
        skipped ??= badSource(printed.place, kind.why, FIX);
        continue;
      }
      const root = job.report.watch(new Setting('', cleaned(printed, job)));
      if (kind === 'environments' || kind === 'parameters') found[kind].push(root);
      else if (found[kind]) throw badSource(printed.place, `a second ${kind} starts here`, ONE_CLUSTER);
      else found[kind] = root;
    }
  }
  const { environments, parameters, cluster, template } = found;
  if (!cluster && !template && environments.length + parameters.length === 0)
    throw skipped ?? badSource(job.paths.join(', '), 'these files contain no document', FIX);
  return { ...found, environments: environments.toReversed(), parameters: parameters.toReversed() };
}

function kindOf(names: Set<string>): keyof Documents | { why: string } {
  const has = (...wanted: string[]): boolean => wanted.some((name) => names.has(name));
  if (has('heat_template_version')) return { why: 'this is a Heat template, which only declares parameters' };
  if (has('is_default') && has('node_count'))
    return { why: 'this is a node group, for which you add a pool to openstack.pools' };
  if (has('parameters', 'parameter_defaults', 'resource_registry')) return 'environments';
  if (has('cluster_template_id', 'master_count', 'node_count')) return 'cluster';
  if (has('coe', 'image_id', 'labels')) return 'template';
  return [...names].some(isParameter) ? 'parameters' : { why: 'this document has no Magnum parameter or field' };
}

/** Makes every form alike: names in lower case, Python's text as maps and lists, and the client's blanks empty. */
function cleaned(data: Data, reading: Reading): Data {
  const map = new Map<string, Data>();
  for (const [written, value] of mapOf(data) ?? []) {
    const name = written.trim().toLowerCase();
    const earlier = map.get(name);
    if (earlier) reading.report.add('dropped', { path: name, place: earlier.place }, 'the key is set again below');
    map.set(name, cleanedValue(name, value, reading));
  }
  return collectionData(data.place, map);
}

function cleanedValue(name: string, data: Data, reading: Reading): Data {
  const { place } = data;
  const text = data.text.trim();
  if (text === '-' || text === 'None') return scalarData(place, null);
  if (text === '******') return openData(place, 'Heat hides its value');
  if (typeof data.value === 'number' && /^\d+\.0$/.test(text)) return scalarData(place, data.value);
  const value = (/^[[{]/.test(text) && parseLiteral(text, place, reading.budget, 'either')) || data;
  if (!SECTIONS.includes(name) || value.isEmpty) return value;
  if (mapOf(value)) return cleaned(value, reading);
  const fix = isScalar(value) ? PRINT_AS_JSON : 'Write each as name: value.';
  throw badSource(place, `the ${name} are not a map, or are truncated`, fix);
}
