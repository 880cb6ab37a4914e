#!/usr/bin/env node
import { CommanderError } from '@commander-js/extra-typings';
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
    // Commander has told the operator already, but a program that asked for JSON expects some.
    const usage = { code: 'usage', message: error.message.replace(/^error: /, '') };
    if (json) (await import('./output/terminal.ts')).printJson({ error: usage });
    process.exitCode = EXIT.invalid;
  }
}
