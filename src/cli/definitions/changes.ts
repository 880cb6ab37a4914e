import { Option } from '@commander-js/extra-typings';
import { allow, changing, type Definer, finish, json, limit, lockTimeout, verbose, yes } from './shared.ts';

export function defineChanges({ command, files }: Definer): void {
  command('plan', 'show what apply would change', 'plan --out reviewed.plan')
    .option('--detailed-exitcode', 'exit 2 if there are changes')
    .option('--out <file>', 'save the plan, for apply --plan')
    .addOption(new Option('--markdown', 'print it as Markdown, for a pull request').conflicts('json'))
    .addOption(allow)
    .addOption(limit)
    .addOption(verbose)
    .addOption(json)
    .action(async (options) => finish((await import('../commands/plan.ts')).planCommand(files(), options)));
  changing(
    command('apply', 'make the cluster match the site file', 'apply --allow remove-host=w3')
      .addOption(new Option('--plan <file>', 'apply exactly this saved plan, without asking').conflicts('limit'))
      .option('--timeline <file>', 'draw the run as an SVG, with its critical path')
      .addOption(limit),
  ).action(async (options) => finish((await import('../commands/change.ts')).applyCommand(files(), options)));
}

export function defineReset({ command, files }: Definer): void {
  command('reset', 'destroy the cluster, and remove garboard from the hosts', 'reset --allow destroy-cluster')
    .addOption(yes)
    .addOption(allow)
    .addOption(lockTimeout)
    .addOption(json)
    .action(async (options) => finish((await import('../commands/change.ts')).resetCommand(files(), options)));
}
