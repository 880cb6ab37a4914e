import { fileChangesOf } from '../plan/core/step.ts';
import type { Plan } from '../plan/forecast.ts';
import type { Status } from '../plan/health/status.ts';
import { jsonText } from '../util/json.ts';
import { RELEASE } from '../util/release.ts';
import { isoTime } from '../util/time.ts';
import type { Contents } from './archive.ts';
import type { Cause, Evidence } from './evidence.ts';
import type { Scrubber } from './scrub.ts';

export interface Collected extends Evidence {
  causes: Cause[];
  status: Status | undefined;
  plan: Plan | undefined;
  /** What could not be gathered, and why. */
  gaps: string[];
}

/** The archive's files. Each goes in through the scrubber. */
export function contentsOf(collected: Collected, scrub: Scrubber): Contents {
  const { observed, gathered, history, causes, status, plan, gaps } = collected;
  const { hosts, unreachable, etcd, api, errors, now } = observed;
  const contents: Contents = new Map();
  const addJson = (path: string, value: object | undefined): void => {
    if (value) contents.set(path, jsonText(scrub.data(value)));
  };
  addJson('diagnosis.json', { garboard: RELEASE, time: isoTime(now), causes, gaps });
  addJson('status.json', status);
  addJson('plan.json', plan && outlineOf(plan));
  addJson('history.json', history);
  addJson('cluster.json', { silent: unreachable, errors, etcd, nodes: api?.nodes });
  for (const [name, { record, files, settings, ...state }] of Object.entries(hosts)) {
    const conditions = Object.entries(files).map(([path, { condition, expires }]) => ({ path, condition, expires }));
    addJson(`hosts/${name}/record.json`, record);
    // A file's recipe is a digest of its text, from which a short secret could be guessed.
    addJson(`hosts/${name}/state.json`, {
      ...state,
      files: conditions,
      settings: settings && { ...settings, files: Object.keys(settings.files) },
    });
    for (const [path, { text }] of Object.entries(files))
      if (text !== undefined) contents.set(`hosts/${name}/files${path}`, scrub.config(text));
    for (const [section, text] of Object.entries(gathered[name]?.sections ?? {}))
      contents.set(`hosts/${name}/${section}.txt`, scrub.log(text));
  }
  return contents;
}

/** Actions stay out, since they carry what is to be written. */
function outlineOf({ steps, ...rest }: Plan): object {
  return {
    ...rest,
    steps: steps.map((step) => {
      const { id, host, summary, needs, round, allow } = step;
      const files = fileChangesOf(step).map(({ file, reason }) => ({ path: file.path, reason }));
      return { id, host, summary, needs, round, allow, files };
    }),
  };
}
