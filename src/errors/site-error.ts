import { Diagnostic } from './diagnostic.ts';
import { GarboardError } from './error.ts';

export interface Place {
  /** As the user gave it. */
  file: string;
  line: number;
  column: number;
}

export interface Problem extends Diagnostic, Place {
  /** Such as `hosts[w1].ip`. Empty when the problem is with the file as a whole. */
  path: string;
}

export class SiteError extends GarboardError {
  override readonly name: string = 'SiteError';
  /** Sorted by file, in the order of `files`, then by line and column. */
  readonly problems: Problem[];

  constructor(problems: Problem[], files: string[] = []) {
    const sorted = withoutRepeats(problems).sort(
      (a, b) => files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line || a.column - b.column,
    );
    super('invalid-site', `the site has ${sorted.length} ${sorted.length === 1 ? 'problem' : 'problems'}`);
    this.problems = sorted;
  }
}

export function formatProblem(problem: Problem): string {
  const { file, line, column, path, message, fix } = problem;
  return `${file}:${line}:${column}: ${path && `${path}: `}${message}\n  fix: ${fix}`;
}

/** A mistake under an anchor is one mistake, however many aliases lead to it. */
function withoutRepeats(problems: Problem[]): Problem[] {
  const first = new Map<string, Problem>();
  for (const problem of problems) {
    const key = `${problem.file}:${problem.line}:${problem.column}:${problem.message}`;
    if (!first.has(key)) first.set(key, problem);
  }
  return [...first.values()];
}
