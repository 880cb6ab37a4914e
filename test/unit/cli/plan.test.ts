import { expect, test } from 'vitest';
import { planJson } from '../../../src/cli/output/plan-json.ts';
import { diffOf, planText } from '../../../src/cli/output/plan-text.ts';
import { plain } from '../../../src/cli/output/terminal.ts';
import { commandLine } from '../../../src/cli/shared/command-line.ts';
import type { FileChange, RunUnit } from '../../../src/plan/core/step.ts';
import type { Plan } from '../../../src/plan/forecast.ts';
import { authorityKey, textFile } from '../../../src/render/files.ts';
import { clusterWith } from '../render/fixtures.ts';
import { planOf, step } from './fixtures.ts';

const change = (before: string, after: string): FileChange => ({
  file: textFile('/etc/unit', after),
  reason: 'changed',
  before,
});
const restart = (changes: FileChange[]): RunUnit => ({
  kind: 'run-unit',
  unit: 'kubelet',
  how: 'restart',
  interrupts: true,
  changes,
  digest: '',
  canRollBack: true,
});
const write = (...changes: FileChange[]) => ({ kind: 'write-files' as const, changes, readers: [] });

const LINES = 'a\nb\nc\nd\ne\nf\ng\nh\n';
const awaitDns = step(null, 'wait for CoreDNS', { kind: 'await-dns', replicas: 2 });
const refusal = { code: 'remove-host', message: 'w10 is not in the file', fix: 'Add --allow remove-host=w10.' };
const PLAN = planOf({
  steps: [
    awaitDns,
    step('w10', 'delete its Node', { kind: 'delete-node' }, { allow: ['remove-host=w10'] }),
    step('w2', 'write 1 file', write({ file: textFile('/etc/fresh', 'one\n'), reason: 'new' })),
    step(
      'cp1',
      'write 2 files',
      write(
        { file: authorityKey(clusterWith(), 'cluster'), reason: 'edited', before: 'key text' },
        { file: textFile('/etc/gone', 'text\n'), reason: 'deleted' },
      ),
    ),
    step('w2', 'restart kubelet', restart([change(`--v=1\n${LINES}old\n`, `--v=2\n${LINES}`)]), {
      round: 2,
      needs: ['w2:write-files'],
    }),
  ],
  warnings: ['w3 is unreachable: \u001b[2Jtimed out'],
  refusals: [refusal],
  unreachable: ['w3'],
});

test('a plan is grouped by host, with diffs, notices and a summary', async () => {
  await expect(`${planText(PLAN, plain, false)}\n`).toMatchFileSnapshot('golden/plan.txt');
});

test('new files show only when asked for', () => {
  expect(planText(PLAN, plain, false)).not.toContain('/etc/fresh');
  expect(planText(PLAN, plain, true)).toContain('/etc/fresh (new)\n        +one');
});

test("the JSON has the contract's fields, and no action", async () => {
  await expect(`${JSON.stringify(planJson(PLAN), null, 2)}\n`).toMatchFileSnapshot('golden/plan-json.txt');
});

test.each<[Partial<Plan>, string]>([
  [{}, 'No changes. The hosts match the site file.'],
  [{ unreachable: ['w1', 'w2'] }, 'Nothing to do on the reachable hosts. 2 hosts are unreachable.'],
  [{ refusals: [refusal] }, 'No plan: 1 refusal.'],
  [{ steps: [awaitDns] }, 'Plan: 1 step on the cluster in 1 round; 0 files to write, 0 restarts.'],
  [
    { steps: [step('w1', 'reload', { ...restart([]), how: 'reload' })] },
    'Plan: 1 step on 1 host in 1 round; 0 files to write, 0 restarts.',
  ],
])('summary line %#', (parts, summary) => {
  expect(planText(planOf(parts), plain, false).split('\n').at(-1)).toBe(summary);
});

test.each([
  '  --oidc-client-secret=hunter2 \\',
  '  "--password=two words hunter2"',
  '  --token=true-hunter2',
  'Environment=AWS_SECRET_ACCESS_KEY=hunter2',
  '    client-key-data: hunter2',
  '{ "token": "hunter2" }',
  'proxy = "http://ops:p@hunter2@192.0.2.5:3128"',
  '-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----',
  '-----BEGIN PRIVATE KEY-----\nhunter2',
])('%j is masked on both sides of a diff, in text and JSON', (secret) => {
  const plan = planOf({ steps: [step('w1', 'write', write(change(secret, 'x'), change('x', secret)))] });
  for (const shown of [planText(plan, plain, true), JSON.stringify(planJson(plan))]) {
    expect(shown).not.toContain('hunter2');
    expect(shown.match(/\(masked\)/g)).toHaveLength(2);
  }
});

test('a change to a secret alone is said to be one', () => {
  expect(diffOf(change('--token=old\n', '--token=new\n'))).toEqual([' (only masked or invisible text differs)']);
});

test.each([
  ['--use-service-account-credentials=true \\', '--use-service-account-credentials=false \\'],
  ['--token-auth-file=/a', '--token-auth-file=/b'],
])('%s is no secret', (before, after) => {
  expect(diffOf(change(before, after))).toEqual([`-${before}`, `+${after}`]);
});

test("a host's file cannot steer the terminal", () => {
  expect(diffOf(change('\u001b[31mred text\u0007\r\n', 'text\n'))).toEqual(['-red text', '+text']);
});

test('a command to paste names the site files, unless it is the default one', () => {
  expect(commandLine(['plan'], ['site.yaml'])).toBe('garboard plan');
  expect(commandLine(['apply', '--plan', 'my plan'], ['site.yaml', 'b.yaml'])).toBe(
    "garboard apply --plan 'my plan' -f site.yaml -f b.yaml",
  );
});

test('a link shows its former target and its new one', () => {
  const file = { ...textFile('/usr/local/bin/etcd', ''), content: { kind: 'link' as const, target: '/opt/new' } };
  expect(diffOf({ file, reason: 'changed', before: '/opt/old' })).toEqual([' /opt/old -> /opt/new']);
  expect(diffOf({ file, reason: 'new' })).toEqual([]);
});

test('a step that disturbs what runs is not marked as an addition', () => {
  const steps = [step('w1', 'reboot', { kind: 'reboot' }), step(null, 'restart pods', { kind: 'restart-pods' })];
  expect(planText(planOf({ steps }), plain, false).match(/^ {2}\S(?= )/gm)).toEqual(['  ~', '  ~']);
});
