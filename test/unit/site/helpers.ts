import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { formatProblem, SiteError } from '../../../src/errors/site-error.ts';
import { loadSite } from '../../../src/site/load/load.ts';

export const folder = mkdtempSync(join(inject('scratch'), 'site-'));

/** Four lines. */
export const HEAD = 'apiVersion: garboard/v1\nkind: Site\nname: prod\nversions: { kubernetes: 1.34.3 }\n';

/** Seven lines, ending inside the list of hosts. */
export const SITE = `${HEAD}hosts:
  - { name: cp1, ip: 192.0.2.11, roles: [control-plane, etcd] }
  - { name: w1, ip: 192.0.2.21, roles: [worker] }
`;

type Content = string | Uint8Array;
const NAMES = ['site.yaml', 'env/over.yaml', 'third.yaml'];

export function write(contents: Content | Content[]) {
  return [contents].flat().map((content, index) => {
    const path = join(folder, NAMES[index]);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  });
}

export async function load(contents: Content | Content[], env = {}) {
  return (await loadSite(write(contents), env)).site;
}

/** The problems as a user reads them, without the temporary folder. */
export async function reportOn(paths: string[], env = {}) {
  const error = await loadSite(paths, env).catch((thrown) => thrown);
  if (error instanceof SiteError) return error.problems.map((each) => formatProblem(each).replaceAll(`${folder}/`, ''));
  if (error instanceof Error) throw error;
  return [];
}

export async function report(contents: Content | Content[], env = {}) {
  return (await reportOn(write(contents), env)).join('\n');
}

/** The problems without their fixes. */
export async function causes(contents: Content | Content[], env = {}) {
  return (await reportOn(write(contents), env)).map((problem) => problem.split('\n')[0]);
}
