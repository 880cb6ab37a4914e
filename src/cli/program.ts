import { Argument, Command, Option } from '@commander-js/extra-typings';
import { codeLine } from '../errors/code-line.ts';
import { RELEASE } from '../util/release.ts';
import { defineAccess } from './definitions/access.ts';
import { defineBundle } from './definitions/bundle.ts';
import { defineJoining } from './definitions/joining.ts';
import { defineLab } from './definitions/lab.ts';
import { defineMigration } from './definitions/migration.ts';
import { defineOpenstack } from './definitions/openstack.ts';
import {
  allow,
  changing,
  collect,
  type Definer,
  exampleOf,
  finish,
  from,
  json,
  limit,
  lockTimeout,
  sshConfig,
  timeout,
  verbose,
  yes,
} from './definitions/shared.ts';
import { defineUpkeep } from './definitions/upkeep.ts';
import { writeStdout } from './output/stdio.ts';

/** Only definitions live here, so that `--help` loads no command's code. */
export function buildProgram(): Command<[], { file?: string[] }> {
  const program = new Command('garboard')
    .description('Install and run highly available Kubernetes on Linux hosts over SSH.')
    .version(RELEASE)
    .option('-f, --file <file>', 'the site file (default: site.yaml); may repeat, and later files win', collect)
    .configureOutput({ writeOut: writeStdout })
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError(`  fix: Add --help to see the usage.\n${codeLine('usage')}`)
    .exitOverride();
  const files = (): string[] => program.opts().file ?? ['site.yaml'];
  const command = (name: string, description: string, example: string): Command =>
    program
      .command(name)
      .description(description)
      .addHelpText(...exampleOf(example));
  const source: Definer['source'] = ({ from, sshConfig }) => ({ files: program.opts().file, from, sshConfig });

  command('init', 'write a starter site file', 'init --user ops --control-plane 192.0.2.11 --worker db1=192.0.2.21')
    .option(
      '--control-plane <hosts>',
      'hosts for the control plane and etcd, as [NAME=]IP with commas; may repeat',
      collect,
    )
    .option('--worker <hosts>', 'workers, likewise; with none, the control-plane hosts run pods', collect)
    .option('--user <name>', 'the SSH user, which is root or has sudo')
    .action(async (options) => finish((await import('./commands/init.ts')).init(files(), options)));
  command('explain', 'explain a key of the site file', 'explain backup.s3')
    .argument('[key]', 'its path; with none, the top-level keys are listed')
    .addOption(json)
    .action(async (key, options) => finish((await import('./commands/site.ts')).explain(key, options)));
  command('validate', 'check the site file, offline', 'validate -f site.yaml -f staging.yaml')
    .addOption(json)
    .action(async (options) => finish((await import('./commands/site.ts')).validate(files(), options)));
  command('schema', "print the site file's JSON Schema", 'schema > site.schema.json')
    .addOption(json)
    .action(async () => finish((await import('./commands/site.ts')).schema()));

  command('plan', 'show what apply would change', 'plan --out reviewed.plan')
    .option('--detailed-exitcode', 'exit 2 if there are changes')
    .option('--out <file>', 'save the plan, for apply --plan')
    .addOption(new Option('--markdown', 'print it as Markdown, for a pull request').conflicts('json'))
    .addOption(allow)
    .addOption(limit)
    .addOption(verbose)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/plan.ts')).planCommand(files(), options)));
  changing(
    command('apply', 'make the cluster match the site file', 'apply --allow remove-host=w3')
      .addOption(new Option('--plan <file>', 'apply exactly this saved plan, without asking').conflicts('limit'))
      .option('--timeline <file>', 'draw the run as an SVG, with its critical path')
      .addOption(limit),
  ).action(async (options) => finish((await import('./commands/change.ts')).applyCommand(files(), options)));
  command('status', 'show health, versions, members and certificate ages', 'status --json')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .addOption(new Option('--oneline', 'print one line, for a monitor').conflicts('json'))
    .addOption(new Option('--watch', 'look again every 5 seconds, until Ctrl-C').conflicts('json'))
    .action(async (options) => finish((await import('./commands/status.ts')).statusCommand(source(options), options)));
  command('verify', 'test every network path that a workload uses', 'verify --timeout 2m')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(timeout)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/verify.ts')).verifyCommand(source(options), options)));
  defineAccess({ command, files, source });
  command(
    'diagnose',
    'collect logs and configuration into an archive, and report likely causes',
    'diagnose --from ops@cp1',
  )
    .option('--output <file>', 'the archive to write (default: garboard-SITE-TIME.tar.gz)')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('./commands/diagnose.ts')).diagnoseCommand(source(options), options)),
    );
  command('history', 'list who changed the cluster or issued a credential, when, and with what result', 'history')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('./commands/history.ts')).historyCommand(source(options), options)),
    );
  command('site', "print the cluster's site file, from a host's record", 'site --from ops@cp1 > site.yaml')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('./commands/recorded-site.ts')).siteCommand(source(options), options)),
    );
  defineUpkeep({ command, files, source });
  command('reset', 'destroy the cluster, and remove garboard from the hosts', 'reset --allow destroy-cluster')
    .addOption(yes)
    .addOption(allow)
    .addOption(lockTimeout)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/change.ts')).resetCommand(files(), options)));
  defineBundle({ command, files, source });
  defineJoining({ command, files, source });
  defineMigration({ command, files, source });
  defineOpenstack({ command, files, source });
  defineLab({ command, files, source });
  command(
    'completion',
    'print the script that completes commands and flags',
    'completion bash > /etc/bash_completion.d/garboard',
  )
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh'] as const))
    .action(async (shell) => (await import('./commands/completion.ts')).completionCommand(program, shell));
  return program;
}
