import { Option } from '@commander-js/extra-typings';
import { collect, type Definer, finish, from, json, lifetime, sshConfig } from './shared.ts';

export function defineJoining({ command, files, source }: Definer): void {
  command(
    'join-script',
    'print the script with which a worker joins by itself',
    'join-script w2 --cloud-init > user-data',
  )
    .argument('<host>', 'a worker with join: script')
    .option('--cloud-init', 'print it as cloud-init user data')
    .addOption(new Option('--token', 'print a token with which the host fetches it from serve').conflicts('cloudInit'))
    .option('--ttl <time>', 'how long it is valid, up to 24h (default: 1h)', lifetime)
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (host, options) =>
      finish((await import('../commands/join.ts')).joinScriptCommand(source(options), host, options)),
    );
  command('serve', "serve join scripts over HTTPS, with Promenade's API", 'serve --listen 192.0.2.5:9000')
    .option('--listen <address:port>', 'where to listen (default: 127.0.0.1:9000)')
    .option('--name <name>', "another name or address for the certificate from the cluster's CA; may repeat", collect)
    .option('--cert <file>', 'your own certificate, in PEM')
    .option('--key <file>', 'its private key')
    .action(async (options) => finish((await import('../commands/join.ts')).serveCommand(files(), options)));
}
