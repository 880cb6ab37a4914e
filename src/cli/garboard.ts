#!/usr/bin/env node
import { CommanderError } from '@commander-js/extra-typings';
import { codeLine } from '../errors/code-line.ts';
import { EXIT } from '../errors/exit.ts';
import { guardStdio } from './output/stdio.ts';
import { buildProgram } from './program.ts';

guardStdio();

try {
  await buildProgram().parseAsync();
} catch (error) {
  const json = process.argv.includes('--json');
  if (!(error instanceof CommanderError)) {
    process.exitCode = (await import('./output/report-error.ts')).reportError(error, json);
  } else if (error.exitCode !== 0) {
    // Commander has printed the error already, or only the help if the command is missing.
    const lacksCommand = error.code === 'commander.help';
    const message = lacksCommand ? 'missing command' : error.message.replace(/^error: /, '');
    if (lacksCommand)
      process.stderr.write(`\nerror: ${message}\n  fix: Add one of the commands above.\n${codeLine('usage')}\n`);
    if (json) (await import('./output/terminal.ts')).printJson({ error: { code: 'usage', message } });
    process.exitCode = EXIT.invalid;
  }
}
