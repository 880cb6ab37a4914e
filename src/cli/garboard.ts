#!/usr/bin/env node
import { CommanderError } from '@commander-js/extra-typings';
import { EXIT } from '../errors.ts';
import { buildProgram } from './program.ts';

// A reader that has gone, such as `head`, must not end a run that is changing hosts.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  const json = process.argv.includes('--json');
  if (!(error instanceof CommanderError)) {
    process.exitCode = (await import('./report-error.ts')).reportError(error, json);
  } else if (error.exitCode !== 0) {
    // Commander has told the operator already, but a program that asked for JSON expects some.
    const usage = { code: 'usage', message: error.message.replace(/^error: /, '') };
    if (json) (await import('./terminal.ts')).printJson({ error: usage });
    process.exitCode = EXIT.invalid;
  }
}
