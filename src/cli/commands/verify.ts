import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { verify } from '../../operations/verify/verify.ts';
import { interruption, painterFor, print, printJson, tell } from '../output/terminal.ts';
import { verificationText } from '../output/verification.ts';
import { withTimeout } from '../shared/load.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

export async function verifyCommand(
  source: SiteSource,
  options: { timeout?: number; json?: boolean },
): Promise<ExitCode> {
  const signal = interruption();
  const result = await verify(withTimeout(await loadFrom(source, signal, 'login'), options), {
    signal,
    onProgress: tell,
  });
  if (options.json) printJson(result);
  else print(verificationText(result, painterFor(process.stdout)));
  return result.ok ? EXIT.done : EXIT.failed;
}
