import { EXIT, type ExitCode } from '../../errors.ts';
import { kubeconfig } from '../../operations/kubeconfig.ts';
import { loadFrom, type SiteSource } from '../site-source.ts';
import { makeStdoutPrivate } from '../stdio.ts';
import { interruption, print } from '../terminal.ts';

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
