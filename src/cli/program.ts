import { Argument, Command } from '@commander-js/extra-typings';
import { codeLine } from '../errors/code-line.ts';
import { RELEASE } from '../util/release.ts';
import { defineAccess } from './definitions/access.ts';
import { defineBundle } from './definitions/bundle.ts';
import { defineChanges, defineReset } from './definitions/changes.ts';
import { defineHealth } from './definitions/health.ts';
import { defineInquiry } from './definitions/inquiry.ts';
import { defineJoining } from './definitions/joining.ts';
import { defineLab } from './definitions/lab.ts';
import { defineMigration } from './definitions/migration.ts';
import { defineOpenstack } from './definitions/openstack.ts';
import { collect, type Definer, exampleOf } from './definitions/shared.ts';
import { defineSiteFile } from './definitions/site-file.ts';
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
  const definer = { command, files, source };

  // The help lists the commands in this order.
  defineSiteFile(definer);
  defineChanges(definer);
  defineHealth(definer);
  defineAccess(definer);
  defineInquiry(definer);
  defineUpkeep(definer);
  defineReset(definer);
  defineBundle(definer);
  defineJoining(definer);
  defineMigration(definer);
  defineOpenstack(definer);
  defineLab(definer);
  command(
    'completion',
    'print the script that completes commands and flags',
    'completion bash > /etc/bash_completion.d/garboard',
  )
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh'] as const))
    .action(async (shell) => (await import('./commands/completion.ts')).completionCommand(program, shell));
  return program;
}
