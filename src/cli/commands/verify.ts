import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { verify } from '../../operations/verify/verify.ts';
import { interruption, painterFor, print, printJson, tell } from '../output/terminal.ts';
import { verificationText } from '../output/verification.ts';
import { loadWith } from '../shared/load.ts';

export async function verifyCommand(files: string[], options: { timeout?: number; json?: boolean }): Promise<ExitCode> {
  const result = await verify(await loadWith(files, options), { signal: interruption(), onProgress: tell });
  if (options.json) printJson(result);
  else print(verificationText(result, painterFor(process.stdout)));
  return result.ok ? EXIT.done : EXIT.failed;
}
