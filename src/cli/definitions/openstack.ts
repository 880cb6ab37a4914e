import { allow, changing, type Definer, exampleOf, finish, json, yes } from './shared.ts';

const commands = (): Promise<typeof import('../commands/openstack.ts')> => import('../commands/openstack.ts');

export function defineOpenstack({ command, files }: Definer): void {
  const openstack = command('openstack', 'create the machines of openstack.pools, with Heat', 'openstack apply');
  openstack
    .command('plan')
    .description('show what openstack apply would change')
    .addHelpText(...exampleOf('openstack plan'))
    .option('--detailed-exitcode', 'exit 2 if there are changes')
    .addOption(allow)
    .addOption(json)
    .action(async (options) => finish((await commands()).planCommand(files(), options)));
  changing(
    openstack
      .command('apply')
      .description('create or update the stack, and drain hosts before deleting them')
      .addHelpText(...exampleOf('openstack apply --allow remove-host')),
  ).action(async (options) => finish((await commands()).applyCommand(files(), options)));
  openstack
    .command('destroy')
    .description('delete the stack, with its machines and volumes')
    .addHelpText(...exampleOf('openstack destroy --allow destroy-cluster'))
    .addOption(yes)
    .addOption(allow)
    .addOption(json)
    .action(async (options) => finish((await commands()).destroyCommand(files(), options)));
  openstack
    .command('template')
    .description('print the Heat template, offline')
    .addHelpText(...exampleOf('openstack template > stack.yaml'))
    .addOption(json)
    .action(async (options) => finish((await commands()).templateCommand(files(), options)));
}
