import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { GarboardError, usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { loadDesign } from '../../site/load/load.ts';
import { siteJsonSchema } from '../../site/reference/json-schema.ts';
import { starterSite } from '../../site/reference/starter.ts';
import { maskArgs, maskData, maskFile } from '../../util/masking/mask.ts';
import { count } from '../../util/words.ts';
import { print, printJson, tell } from '../output/terminal.ts';
import { commandLine } from '../shared/command-line.ts';

export async function init([file = '', ...more]: string[]): Promise<ExitCode> {
  if (more.length > 0) throw usageError('init writes one file', 'Give -f once.');
  const folder = dirname(resolve(file));
  await mkdir(folder, { recursive: true });
  await writeFile(file, starterSite(basename(folder)), { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
    throw new GarboardError('file-exists', `${file} already exists`, {
      fix: 'Name another file with -f.',
    });
  });
  print(`Wrote ${file}. Add your hosts to it, then run: ${commandLine(['plan'], [file])}`);
  return EXIT.done;
}

export async function validate(files: string[], { json }: { json?: boolean }): Promise<ExitCode> {
  const { site, unbuilt } = await loadDesign(files);
  // Variables are expanded by now, and this output ends up in CI logs.
  const components = Object.entries(site.components).map(([name, { args }]) => [name, { args: maskArgs(args) }]);
  const shown = JSON.stringify({ ...site, components: Object.fromEntries(components) }, (key, value: unknown) =>
    key === 'values' && value ? maskData(value, maskFile) : value,
  );
  if (json) printJson({ valid: true, problems: [], site: JSON.parse(shown) as unknown });
  else
    print(
      `The site ${site.name} is valid: ${count(site.hosts.length, 'host')}, Kubernetes ${site.versions.kubernetes}.`,
    );
  if (unbuilt.length > 0)
    tell(
      `Some machines in openstack.pools have not been created, or have no address yet. Next: ${commandLine(['openstack', 'apply'], files)}`,
    );
  return EXIT.done;
}

export async function schema(): Promise<ExitCode> {
  printJson(siteJsonSchema());
  return EXIT.done;
}
