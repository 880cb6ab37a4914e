import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { kubeconfig } from '../../operations/kubeconfig.ts';
import { makeStdoutPrivate } from '../output/stdio.ts';
import { interruption, print } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

interface Options {
  user?: string;
  group?: string[];
  ttl?: number;
}

export async function kubeconfigCommand(source: SiteSource, { user, group, ttl }: Options): Promise<ExitCode> {
  makeStdoutPrivate();
  const signal = interruption();
  print((await kubeconfig(await loadFrom(source, signal), { user, groups: group, ttl, signal })).trimEnd());
  return EXIT.done;
}
