import { Option } from '@commander-js/extra-typings';
import { collect, type Definer, finish, from, lifetime, sshConfig } from './shared.ts';

const proxies = (): Promise<typeof import('../commands/proxy.ts')> => import('../commands/proxy.ts');
const kubeconfigs = (): Promise<typeof import('../commands/kubeconfig.ts')> => import('../commands/kubeconfig.ts');

const user = new Option('--user <name>', 'the user to issue it to, who gets only the groups given with --group');
const group = new Option('--group <name>', 'a group of that user; may repeat').argParser(collect);

/** The commands that lead kubectl and other tools to the API. */
export function defineAccess({ command, source }: Definer): void {
  command('kubectl', "run the cluster's kubectl through SSH, with nothing to install", 'kubectl -- get nodes')
    .argument('<words...>', "kubectl's own, after --")
    .addOption(from)
    .addOption(sshConfig)
    .action(async (words, options) => finish((await proxies()).kubectlCommand(source(options), words)));
  command('proxy', 'serve the API on loopback through SSH, for Helm and other tools', 'proxy -- helm list')
    .argument('[command...]', 'a command to run with it, after --; with none, it serves until Ctrl-C')
    .addOption(from)
    .addOption(sshConfig)
    .action(async (words, options) => finish((await proxies()).proxyCommand(source(options), words)));
  command('kubeconfig', 'print a kubeconfig, for an admin or a user', 'kubeconfig --user ada --group dev --ttl 8h')
    .addOption(user)
    .addOption(group)
    .option(
      '--ttl <time>',
      'how long it is valid, such as 30m or 7d (default with --user: 8h; with --plugin: 1h)',
      lifetime,
    )
    .option('--plugin', 'hold no key, and have kubectl get short-lived certificates through SSH')
    .option('--merge [file]', 'add it to a kubeconfig (default: ~/.kube/config) instead of printing it')
    .addOption(from)
    .addOption(sshConfig)
    .action(async (options) => finish((await kubeconfigs()).kubeconfigCommand(source(options), options)));
  command('credential', 'print a short-lived certificate; kubectl runs this for kubeconfig --plugin', 'credential')
    .addOption(user)
    .addOption(group)
    .option('--ttl <time>', 'how long it is valid (default: 1h)', lifetime)
    .addOption(from)
    .addOption(sshConfig)
    .action(async (options) => finish((await kubeconfigs()).credentialCommand(source(options), options)));
}
