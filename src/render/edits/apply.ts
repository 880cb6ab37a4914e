import type { Edit } from '../../schema/node-schema.ts';
import { BadEdit } from './bad-edit.ts';
import { conflictsIn } from './conflicts.ts';
import { applyEdit, type Draft } from './one-edit.ts';

export interface EditProblem {
  /** Of the edit, in the list that was given. */
  index: number;
  message: string;
  fix: string;
}

export interface Edited {
  /** Shares what no edit touched with the configuration that was given. */
  config: Record<string, unknown>;
  /** At most one for each edit, in their order. */
  problems: EditProblem[];
}

/**
 * The kubelet's configuration after `edits`, less those that have a problem.
 * Give it all of a host's edits at once: a later one may supply what an earlier one needs.
 */
export function applyEdits(config: Record<string, unknown>, edits: Edit[], kubernetes: string): Edited {
  const minor = Number(kubernetes.split('.')[1]);
  const conflicting: EditProblem[] = [];
  // Each round but the last sets one more edit aside.
  for (;;) {
    const { drafts, problems } = run(config, edits, conflicting, minor);
    const conflict = firstConflict(drafts, minor);
    if (!conflict) {
      const sorted = [...problems, ...conflicting].sort((one, other) => one.index - other.index);
      return { config: { ...drafts.at(-1)?.config }, problems: sorted };
    }
    conflicting.push(conflict);
  }
}

/** `drafts[n]` is what edit `n` starts from, and the last is the result. */
function run(
  config: Record<string, unknown>,
  edits: Edit[],
  setAside: EditProblem[],
  minor: number,
): { drafts: Draft[]; problems: EditProblem[] } {
  let draft: Draft = { config, deleted: [] };
  const drafts = [draft];
  const problems: EditProblem[] = [];
  for (const [index, edit] of edits.entries()) {
    try {
      if (!setAside.some((problem) => problem.index === index)) draft = applyEdit(draft, edit, minor);
    } catch (error) {
      if (!(error instanceof BadEdit)) throw error;
      problems.push({ index, message: error.message, fix: error.fix });
    }
    drafts.push(draft);
  }
  return { drafts, problems };
}

/** Only the result must be free of conflicts. One that is there is laid to the edit since which it has stood. */
function firstConflict(drafts: Draft[], minor: number): EditProblem | undefined {
  const conflicts = drafts.map((draft) => conflictsIn(draft, minor));
  for (const conflict of conflicts.at(-1) ?? []) {
    const index = conflicts.findLastIndex((found) => found.every(({ message }) => message !== conflict.message));
    if (index >= 0) return { index, ...conflict };
  }
  return undefined;
}
