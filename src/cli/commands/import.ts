import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { importSite } from '../../import/import-site.ts';
import { importText } from '../output/import-text.ts';
import { harmless, print, printJson, tell } from '../output/terminal.ts';

export async function importCommand(
  format: string,
  paths: string[],
  { envFile, json }: { envFile?: string[]; json?: boolean },
): Promise<ExitCode> {
  const imported = await importSite(format, paths, { envFiles: envFile });
  if (json) printJson(imported);
  else print(imported.yaml.trimEnd());
  tell(harmless(importText(imported, format)));
  return EXIT.done;
}
