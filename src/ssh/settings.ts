import { NO_BASTION, splitDestination } from '../util/ssh-destination.ts';
import { explainFailure } from './failures.ts';
import { askSsh } from './process.ts';
import { type SshTarget, targetOptions } from './target.ts';

/** The values of an OpenSSH option, by its name in lower case. */
export type Settings = (name: string) => string[];

/** What the user's configuration makes of a target. */
export async function readSettings(target: SshTarget, signal: AbortSignal): Promise<Settings> {
  // Our own way there replaces the configured one, which must then not be judged.
  const proxy = target.bastion ? ['-o', `ProxyCommand=${target.bastion === NO_BASTION ? 'none' : 'false'}`] : [];
  const { code, stdout, stderr } = await askSsh(
    [...targetOptions(target), ...proxy, '-G', '--', target.address],
    signal,
  );
  if (code !== 0) throw explainFailure(target.address, stderr);
  return (name) => stdout.match(new RegExp(`(?<=^${name} ).*`, 'gm')) ?? [];
}

/** The last jump before the target. Any earlier ones become its own bastion. */
export function bastionOf(target: SshTarget, settings: Settings): SshTarget | undefined {
  const route = target.bastion ?? settings('proxyjump')[0] ?? NO_BASTION;
  if (route === NO_BASTION) return undefined;
  const tokens: Record<string, string | undefined> = {
    '%%': '%',
    '%h': settings('hostname')[0],
    '%n': target.address,
    '%p': settings('port')[0],
    '%r': settings('user')[0],
  };
  const jumps = route.replace(/%./g, (token) => tokens[token] ?? token).split(',');
  const { address, user, port } = splitDestination(jumps.pop() ?? '');
  return {
    address,
    user,
    port: port ? Number(port) : undefined,
    configFile: target.configFile,
    // A jump that the user's configuration names has its keys there too.
    identityFile: target.bastion && target.identityFile,
    bastion: jumps.join(',') || undefined,
  };
}
