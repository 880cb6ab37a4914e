import type { Data } from '../core/data.ts';
import { expandVariables } from './env.ts';
import { filesUnder, readSource } from './files.ts';
import type { Job } from './job.ts';
import { readYaml } from './yaml.ts';

/** The YAML documents of the job's files and folders. With `expands`, `$NAME` is filled in first. */
export async function readDocuments(job: Job, { expands }: { expands: boolean }): Promise<Data[]> {
  const documents: Data[][] = [];
  for (const file of await filesUnder(job.paths, /\.ya?ml$/i, job)) {
    const text = await readSource(file, job);
    documents.push(readYaml(file, expands ? expandVariables(file, text, job) : text, job));
  }
  return documents.flat();
}
