import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import type { Edit } from '../../schema/node-schema.ts';
import { BadEdit } from './bad-edit.ts';
import { conflictsIn } from './conflicts.ts';
import { applyEdit, type ConfigState } from './one-edit.ts';

export interface Edited {
  /** Shares what no edit touched with the configuration that was given. */
  config: Record<string, unknown>;
  /** At most one for each edit, with its index, in order. */
  diagnostics: DiagnosticAt<number>[];
}

/**
 * The kubelet's configuration after `edits`, skipping the invalid ones.
 * Give it all of a host's edits at once: a later one may supply what an earlier one needs.
 */
export function applyEdits(config: Record<string, unknown>, edits: Edit[], kubernetes: string): Edited {
  if (edits.length === 0) return { config: { ...config }, diagnostics: [] };
  const minor = Number(kubernetes.split('.')[1]);
  const conflicting: DiagnosticAt<number>[] = [];
  // Each round but the last sets one more edit aside.
  for (;;) {
    const { states, diagnostics } = run(config, edits, conflicting, minor);
    const conflict = firstConflict(states, minor);
    if (!conflict) {
      const sorted = [...diagnostics, ...conflicting].sort(([one], [other]) => one - other);
      return { config: { ...states.at(-1)?.config }, diagnostics: sorted };
    }
    conflicting.push(conflict);
  }
}

/** `states[n]` is what edit `n` starts from, and the last is the result. */
function run(
  config: Record<string, unknown>,
  edits: Edit[],
  setAside: DiagnosticAt<number>[],
  minor: number,
): { states: ConfigState[]; diagnostics: DiagnosticAt<number>[] } {
  let state: ConfigState = { config, deleted: [] };
  const states = [state];
  const diagnostics: DiagnosticAt<number>[] = [];
  for (const [index, edit] of edits.entries()) {
    try {
      if (!setAside.some(([skipped]) => skipped === index)) state = applyEdit(state, edit, minor);
    } catch (error) {
      if (!(error instanceof BadEdit)) throw error;
      diagnostics.push([index, error.diagnostic]);
    }
    states.push(state);
  }
  return { states, diagnostics };
}

/** Only the result must be free of conflicts. A conflict is reported at the edit that last introduced it. */
function firstConflict(states: ConfigState[], minor: number): DiagnosticAt<number> | undefined {
  const conflicts = states.map((state) => conflictsIn(state, minor));
  for (const conflict of conflicts.at(-1) ?? []) {
    const index = conflicts.findLastIndex((found) => found.every(({ message }) => message !== conflict.message));
    if (index >= 0) return [index, conflict];
  }
  return undefined;
}
