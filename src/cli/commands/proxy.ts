import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { isatty } from 'node:tty';
import { quote } from 'shlex';
import { usageError } from '../../errors/error.ts';
import { type ApiProxy, withProxy } from '../../operations/access/proxy.ts';
import { startAttached } from '../../system/attached.ts';
import { oneLine } from '../output/progress.ts';
import { interruption, print, tell } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

const onNote = (note: string): void => tell(`garboard: ${oneLine(note)}`);

export function kubectlCommand(source: SiteSource, words: string[]): Promise<number> {
  requireSeparator(words, 'kubectl -- get nodes');
  return runThroughProxy(source, async (proxy) => [await proxy.kubectl(), ...words]);
}

export async function proxyCommand(source: SiteSource, words: string[]): Promise<number> {
  requireSeparator(words, 'proxy -- helm list');
  if (words.length > 0) return runThroughProxy(source, async () => words);
  const signal = interruption();
  return withProxy(await loadFrom(source, signal, 'login'), { signal, onNote }, async ({ kubeconfig }) => {
    tell('The API is served until you press Ctrl-C. In another terminal, run:');
    print(`export KUBECONFIG=${quote(kubeconfig)}`);
    if (!signal.aborted) await once(signal, 'abort');
    return 0;
  });
}

/** Without it, the `-f` of `kubectl apply -f` would be taken for garboard's own. */
function requireSeparator(words: string[], example: string): void {
  const start = process.argv.indexOf('--');
  if (words.length > (start < 0 ? 0 : process.argv.length - start - 1))
    throw usageError("the other program's words must come after --", `Write it as in garboard ${example}.`);
}

async function runThroughProxy(source: SiteSource, commandOf: (proxy: ApiProxy) => Promise<string[]>): Promise<number> {
  let running: ChildProcess | undefined;
  // The program may need the API to tidy up. A terminal sends Ctrl-C to it by itself.
  const signal = interruption((name) => {
    if (name !== 'SIGINT' || ![0, 1, 2].some(isatty)) running?.kill(name);
    return running !== undefined;
  });
  return withProxy(await loadFrom(source, signal, 'login'), { signal, onNote }, async (proxy) => {
    const [program = '', ...args] = await commandOf(proxy);
    signal.throwIfAborted();
    // kubectl would keep a folder in the home directory for each port.
    const env = { KUBECONFIG: proxy.kubeconfig, KUBECACHEDIR: dirname(proxy.kubeconfig) };
    const { child, status } = startAttached(program, args, env);
    running = child;
    return status;
  });
}
