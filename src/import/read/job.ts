import type { Draft } from '../write/draft.ts';
import type { Reading } from './files.ts';

/** What a format is given. It reads `paths`, and puts what it finds in `draft`. */
export interface Job extends Reading {
  paths: string[];
  /** From `--env-file`. The environment of the process is never read. */
  env: Map<string, string>;
  draft: Draft;
}
