import { Argument, Option } from '@commander-js/extra-typings';
import { ROTATIONS } from '../../cluster/key-changes.ts';
import {
  changing,
  collect,
  type Definer,
  exampleOf,
  finish,
  from,
  identity,
  json,
  keepOwnFlags,
  limit,
  sshConfig,
} from './shared.ts';

const commands = (): Promise<typeof import('../commands/upkeep.ts')> => import('../commands/upkeep.ts');
const backups = (): Promise<typeof import('../commands/backup.ts')> => import('../commands/backup.ts');

/** The commands that keep a running cluster going. */
export function defineUpkeep(definer: Definer): void {
  const { command, files, source } = definer;
  changing(
    command(
      'maintain',
      'take hosts out of service in a safe order, to patch or reboot them',
      "maintain w1 w2 --run 'apt-get -y upgrade' --reboot",
    )
      .argument('[host...]')
      .option('--all', 'every host')
      .option('--role <role>', 'the hosts with this role; may repeat', collect)
      .option('--group <name>', 'the hosts in this group; may repeat', collect)
      .option('--run <command>', 'run this as root on each host while it is out of service')
      .option('--reboot', 'reboot each host while it is out of service')
      .addOption(
        new Option('--reboot-if-needed', 'reboot only hosts whose system needs it, as for a new kernel').conflicts(
          'reboot',
        ),
      )
      .option('--hold', 'keep the hosts out of service until --release')
      .addOption(
        new Option('--release', 'return held hosts to service').conflicts(['run', 'reboot', 'rebootIfNeeded', 'hold']),
      )
      .addOption(from)
      .addOption(sshConfig),
  ).action(async (hosts, options) => finish((await commands()).maintainCommand(source(options), hosts, options)));
  changing(
    command(
      'rotate',
      'replace certificates, the CAs or a key, while the API stays available',
      'rotate ca --allow restart-pods',
    ).addArgument(new Argument('<what>', 'what to replace').choices(ROTATIONS)),
  ).action(async (what, options) => finish((await commands()).rotateCommand(files(), what, options)));
  defineBackup(definer);
  changing(
    command('restore', 'restore the cluster from a backup', 'restore prod.backup --identity key.txt')
      .argument('<file>', 'a backup file, or a name from garboard backup list')
      .addOption(identity),
  ).action(async (file, options) => finish((await commands()).restoreCommand(files(), file, options)));
  changing(
    command(
      'recover',
      'rebuild etcd from a surviving member, after a permanent loss of quorum',
      'recover --allow abandon-hosts',
    ).option('--member <host>', "keep this member's data, if the members' data differs; may repeat", collect),
  ).action(async (options) => finish((await commands()).recoverCommand(files(), options)));
  changing(
    command('etcd', 'maintain etcd', 'etcd defrag')
      .command('defrag')
      .description('defragment etcd, one member at a time, and clear a NOSPACE alarm')
      .addHelpText(...exampleOf('etcd defrag --yes'))
      .addOption(from)
      .addOption(sshConfig),
  ).action(async (options) => finish((await commands()).defragCommand(source(options), options)));
  changing(
    command('image', 'load images onto the Nodes without a registry', 'image load app.tar')
      .command('load <file>')
      .description('load the images of an OCI or Docker archive onto every Node, and pin them')
      .addHelpText(...exampleOf('image load app.tar'))
      .addOption(limit),
  ).action(async (file, options) => finish((await import('../commands/image.ts')).loadCommand(files(), file, options)));
}

function defineBackup({ command, source }: Definer): void {
  // Commander would ask a subcommand for a required flag too.
  const backup = command('backup', 'write one file that can rebuild the cluster', 'backup --output prod.backup')
    .option('--output <file>', 'the file to write (required)')
    .option('--recipient <key>', 'encrypt to this age public key; may repeat', collect)
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) => finish((await backups()).backupCommand(source(options), options)));
  keepOwnFlags(backup);
  backup
    .command('list')
    .description('list the backups on the hosts and in S3')
    .addHelpText(...exampleOf('backup list'))
    .addOption(from)
    .addOption(sshConfig)
    .action(async () => finish((await backups()).listCommand(source(backup.opts()), backup.opts())));
  backup
    .command('verify <file>')
    .description('check that a backup can be read and is intact; needs no site file')
    .addHelpText(...exampleOf('backup verify prod.backup --identity key.txt'))
    .addOption(identity)
    .action(async (file, options) => finish((await backups()).verifyCommand(file, { ...backup.opts(), ...options })));
  backup
    .command('site <file>')
    .description('print the site file that is stored in a backup')
    .addHelpText(...exampleOf('backup site prod.backup > site.yaml'))
    .addOption(identity)
    .action(async (file, options) => finish((await backups()).siteCommand(file, { ...backup.opts(), ...options })));
}
