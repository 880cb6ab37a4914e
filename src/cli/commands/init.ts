import { mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { GarboardError, usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { SiteError } from '../../errors/site-error.ts';
import { loadDesign } from '../../site/load/load.ts';
import { siteJsonSchema } from '../../site/reference/json-schema.ts';
import { SCHEMA_FILE, starterSite } from '../../site/reference/starter.ts';
import { jsonText } from '../../util/json.ts';
import { print } from '../output/terminal.ts';
import { commandLine } from '../shared/command-line.ts';

interface InitFlags {
  controlPlane?: string[];
  worker?: string[];
  user?: string;
}

export async function init([file = '', ...more]: string[], flags: InitFlags): Promise<ExitCode> {
  const [controlPlanes, workers] = [flags.controlPlane, flags.worker].map((lists) =>
    lists?.flatMap((list) => list.split(',')),
  );
  if (more.length > 0) throw usageError('init writes one site file', 'Give -f once.');
  if (workers && !controlPlanes) throw usageError('workers need a control plane', 'Add --control-plane IP.');
  const folder = dirname(resolve(file));
  await mkdir(folder, { recursive: true });
  if (!(await createFile(file, starterSite(basename(folder), { controlPlanes, workers, user: flags.user }))))
    throw new GarboardError('file-exists', `${file} already exists`, { fix: 'Name another file with -f.' });
  await loadDesign([file]).catch(async (error: unknown) => {
    await rm(file);
    const [problem] = error instanceof SiteError ? error.problems : [];
    throw problem ? usageError(`${problem.path}: ${problem.message}`, problem.fix) : error;
  });
  await createFile(join(folder, SCHEMA_FILE), jsonText(siteJsonSchema()));
  print(
    `Wrote ${file}. ${controlPlanes ? 'Next' : 'Add your hosts to it, then run'}: ${commandLine(['plan'], [file])}`,
  );
  return EXIT.done;
}

/** False if there is one already. */
const createFile = (path: string, text: string): Promise<boolean> =>
  writeFile(path, text, { flag: 'wx' }).then(
    () => true,
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw error;
      return false;
    },
  );
