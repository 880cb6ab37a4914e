import { expect } from 'vitest';
import { parseReport } from '../../src/host/report.ts';
import { type Call, scriptOf } from '../../src/host/script.ts';
import inspect from '../../src/host/scripts/inspect.sh?raw';
import survey from '../../src/host/scripts/survey.sh?raw';
import { tryExec } from '../../src/system/exec.ts';

/** What garboard reads from these calls. Their mounts are their own, and end with them. */
export async function stateAfter(...calls: (Call | string)[]) {
  const { code, stdout, stderr } = await tryExec('unshare', ['--mount', 'bash'], {
    input: scriptOf(inspect + survey, 'run-id', calls),
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return parseReport(stdout, [0, 0]).state;
}
