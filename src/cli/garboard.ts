#!/usr/bin/env node
import { CommanderError } from '@commander-js/extra-typings';
import { EXIT } from '../errors.ts';
import { buildProgram } from './program.ts';

// A reader that has gone, such as `head`, must not end a run that is changing hosts.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.invalid;
  else process.exitCode = (await import('./report-error.ts')).reportError(error, process.argv.includes('--json'));
}
