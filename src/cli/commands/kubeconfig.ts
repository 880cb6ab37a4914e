import { resolve } from 'node:path';
import { quote } from 'shlex';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { cachedCredential } from '../../operations/access/credential-cache.ts';
import { defaultKubeconfig, mergeIntoFile } from '../../operations/access/kubeconfig-file.ts';
import { clientCredential, makeKubeconfig } from '../../operations/kubeconfig.ts';
import type { Credential } from '../../pki/pki.ts';
import { EXEC_API } from '../../render/secrets.ts';
import { isCi } from '../../system/operator.ts';
import { isoTime } from '../../util/time.ts';
import { makeStdoutPrivate } from '../output/stdio.ts';
import { interruption, print, printJson } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

interface HolderFlags {
  user?: string;
  group?: string[];
  ttl?: number;
}

export async function kubeconfigCommand(
  source: SiteSource,
  { plugin, merge, ...holder }: HolderFlags & { plugin?: boolean; merge?: string | true },
): Promise<ExitCode> {
  if (merge === undefined) makeStdoutPrivate();
  const signal = interruption();
  const { text, uid } = await makeKubeconfig(await loadFrom(source, signal, 'login'), {
    ...holder,
    groups: holder.group,
    plugin: plugin ? pluginCommandOf(source, holder) : undefined,
    signal,
  });
  if (merge === undefined) {
    print(text.trimEnd());
    return EXIT.done;
  }
  const path = merge === true ? defaultKubeconfig() : merge;
  const { context, isCurrent } = await mergeIntoFile(path, text, uid);
  const use = isCurrent ? 'It is the current one.' : `To use it, run: kubectl config use-context ${quote(context)}`;
  print(`${path} has the context ${context}. ${use}`);
  return EXIT.done;
}

/** kubectl runs it in any folder, and perhaps with another PATH. */
function pluginCommandOf({ files, from, sshConfig }: SiteSource, { user, group = [], ttl }: HolderFlags): string[] {
  const flags = {
    file: from === undefined ? (files ?? ['site.yaml']).map((file) => resolve(file)) : [],
    from,
    'ssh-config': sshConfig && resolve(sshConfig),
    user,
    group,
    ttl: ttl && `${ttl}s`,
  };
  const words = Object.entries(flags).flatMap(([flag, given]) =>
    [given ?? []].flat().map((each) => `--${flag}=${each}`),
  );
  return [...process.argv.slice(0, 2), 'credential', ...words];
}

export async function credentialCommand(source: SiteSource, { user, group, ttl }: HolderFlags): Promise<ExitCode> {
  makeStdoutPrivate();
  const signal = interruption();
  const issue = async (): Promise<Credential> =>
    clientCredential(await loadFrom(source, signal, 'login'), { user, groups: group, ttl, signal });
  // kubectl describes the cluster there, with its CA.
  const cluster = process.env.KUBERNETES_EXEC_INFO;
  const { cert, key, expires } = await (isCi() || !cluster
    ? issue()
    : cachedCredential([source, user, group, ttl, cluster], issue));
  const status = { clientCertificateData: cert, clientKeyData: key, expirationTimestamp: isoTime(expires) };
  printJson({ apiVersion: EXEC_API, kind: 'ExecCredential', status });
  return EXIT.done;
}
