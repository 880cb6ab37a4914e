import { EXIT, type ExitCode } from '../../errors.ts';
import { kubeconfig } from '../../operations/read.ts';
import { loadSite } from '../../site/load.ts';
import { interruption, print } from '../terminal.ts';

export async function kubeconfigCommand(files: string[]): Promise<ExitCode> {
  print((await kubeconfig(await loadSite(files), { signal: interruption() })).trimEnd());
  return EXIT.done;
}
