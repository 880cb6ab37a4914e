// The least that `validate` could be with its libraries: it reads its flags and the file, and checks one key.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { parse } from 'yaml';
import * as z from 'zod';

new Command()
  .option('-f <file>')
  .action(({ f }) => void z.object({ name: z.string() }).parse(parse(readFileSync(f, 'utf8'))))
  .parse();
