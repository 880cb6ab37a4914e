import { afterEach, expect, test, vi } from 'vitest';
import { applyCommand, destroyCommand, planCommand } from '../../../src/cli/commands/openstack.ts';
import * as terminal from '../../../src/cli/output/terminal.ts';
import * as operations from '../../../src/operations/openstack.ts';

vi.mock('../../../src/operations/openstack.ts');
vi.mock('../../../src/site/load/load.ts', () => ({ loadDesign: async () => ({ site: { timeouts: {} } }) }));
afterEach(() => void vi.restoreAllMocks());

const PLAN = { stack: 'prod', steps: [], warnings: [], refusals: [] };
const REFUSED = { ...PLAN, refusals: [{ code: 'remove-host', message: 'w3 would be deleted', fix: 'Allow it.' }] };

async function outputOf(command: () => Promise<number>) {
  const lines: string[] = [];
  for (const name of ['print', 'tell'] as const)
    vi.spyOn(terminal, name).mockImplementation((line) => void lines.push(line));
  vi.spyOn(terminal, 'printJson').mockReturnValue();
  vi.spyOn(terminal, 'interruption').mockReturnValue(new AbortController().signal);
  return { exitCode: await command(), codes: lines.join('\n').match(/(?<=^ {2}code: ).*/gm) };
}

test('openstack plan prints the code of a refusal', async () => {
  vi.mocked(operations.openstackPlan).mockResolvedValue(REFUSED);
  expect(await outputOf(() => planCommand([], {}))).toEqual({ exitCode: 4, codes: ['remove-host'] });
});

test.each([
  ['apply', false, applyCommand, operations.openstackApply],
  ['apply', true, applyCommand, operations.openstackApply],
  ['destroy', false, destroyCommand, operations.openstackDestroy],
])(
  'openstack %s (JSON: %s) prints the code of a refusal, and of a missing approval',
  async (_, json, command, operation) => {
    vi.mocked(operation).mockResolvedValue({ status: 'refused', plan: REFUSED, changed: false });
    expect(await outputOf(() => command([], { json }))).toEqual({ exitCode: 4, codes: ['remove-host'] });

    vi.mocked(operation).mockImplementation(async (_site, { approve }) => ({
      status: (await approve(PLAN)) ? 'done' : 'declined',
      plan: PLAN,
      changed: false,
    }));
    expect(await outputOf(() => command([], { json }))).toEqual({ exitCode: 4, codes: ['not-approved'] });
  },
);
