import { Option } from '@commander-js/extra-typings';
import { IMPORT_FORMATS } from '../../import/formats.ts';
import { INVENTORY_FORMATS } from '../../inventory/formats.ts';
import { changing, collect, type Definer, finish, json } from './shared.ts';

export function defineMigration({ command, files }: Definer): void {
  changing(
    command(
      'adopt',
      'print the site file of a running kubeadm cluster, or undo or finish its adoption',
      'adopt ops@cp1 > site.yaml',
    )
      .argument('[host]', 'one of its control-plane hosts: [user@]address[:port]')
      .option('--ssh-config <file>', 'the OpenSSH configuration for its hosts')
      .addOption(new Option('--undo', 'hand the cluster back to kubeadm').conflicts('finish'))
      .option('--finish', "give up the way back, and turn on garboard's defaults"),
  ).action(async (host, options) =>
    finish((await import('../commands/adopt.ts')).adoptCommand(files(), host, options)),
  );
  command(
    'import',
    "convert another tool's files to a site file, and print it",
    'import kubespray inventory/prod > site.yaml',
  )
    .argument('<format>', IMPORT_FORMATS.join(', '))
    .argument('<path...>', "that tool's files or folders")
    .option('--env-file <file>', 'NAME=value lines for the variables in those files; may repeat', collect)
    .addOption(json)
    .action(async (format, paths, options) =>
      finish((await import('../commands/import.ts')).importCommand(format, paths, options)),
    );
  command('inventory', 'print the site as an Ansible inventory', 'inventory --format yaml > hosts.yml')
    .addOption(
      new Option('--format <name>', 'the output format (default: ini)').choices(INVENTORY_FORMATS).conflicts('json'),
    )
    .option('--openshift', "add openshift-ansible's groups, and the oo_* ones that it derives")
    .addOption(json)
    .action(async (options) => finish((await import('../commands/inventory.ts')).inventoryCommand(files(), options)));
}
