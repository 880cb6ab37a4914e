import { expect, test } from 'vitest';
import { hostList } from '../../../src/cli/output/host-list.ts';
import { impactLines } from '../../../src/cli/output/plan-impact.ts';
import { planMarkdown } from '../../../src/cli/output/plan-markdown.ts';
import { planText } from '../../../src/cli/output/plan-text.ts';
import { plain } from '../../../src/cli/output/terminal.ts';
import { textFile } from '../../../src/render/files.ts';
import { Scenario } from '../../model/scenario.ts';
import { ONE_HOST, THREE } from '../../model/sites.ts';
import { planOf, step } from './fixtures.ts';

const named = (count: number) => Array.from({ length: count }, (_, index) => `w${index + 1}`);
const workers = (count: number) => Object.fromEntries(named(count).map((name) => [name, 'w']));

function withFlag(scenario: Scenario, component: string) {
  const { site } = scenario;
  scenario.site = { ...site, components: { ...site.components, [component]: { args: { v: '3' } } } };
  return scenario;
}

const writing = (host: string, before: string, after: string) =>
  step(host, 'write 1 file', {
    kind: 'write-files',
    changes: [{ file: textFile('/etc/unit', after), reason: 'changed', before }],
    readers: [],
  });

test("a change of the kubelet's flags is shown once for all workers, although each has its own address", async () => {
  const plan = await withFlag(await Scenario.installed({ ...THREE, ...workers(9) }), 'kubelet').plan();
  await expect(`${planText(plan, plain, false)}\n`).toMatchFileSnapshot('golden/plan-of-many.txt');
  expect(planText(plan, plain, true).match(/^w\d+$/gm)).toEqual(named(9));
});

test('a stop is not called a removal, and a reboot that depends on the host says so', () => {
  const steps = [
    step('cp1', 'stop etcd', { kind: 'stop-units', units: ['etcd'] }),
    step('cp1', 'reboot', { kind: 'reboot', ifNeeded: true }),
  ];
  expect(impactLines(planOf({ cluster: 'uid', steps }))).toEqual([
    'Reboots, each only if it needs that, cp1',
    'Stops etcd on cp1',
    'No step pauses the API',
  ]);
});

test('a host whose change differs is shown by itself', () => {
  const steps = [writing('w1', 'a\n', 'b\n'), writing('w2', 'edited\n', 'b\n'), writing('w3', 'a\n', 'b\n')];
  expect(planText(planOf({ steps }), plain, false).match(/^w.*/gm)).toEqual(['w1, w3 (2 hosts, shown as on w1)', 'w2']);
});

test('the impact names drains and removals, and a waiver for each host is shown once', async () => {
  const scenario = (await Scenario.installed({ ...THREE, ...workers(4) })).edit({ w3: '', w4: '' });
  const plan = await scenario.plan({ allow: ['remove-host'] });
  expect(impactLines(plan)).toEqual(
    expect.arrayContaining([
      'Drains w3, w4',
      expect.stringMatching(/^Removes on w3, w4: .*Node/),
      'No step pauses the API',
    ]),
  );
  expect(planText(plan, plain, false)).toContain('--allow remove-host=HOST');
});

test('the impact says whether the API pauses', async () => {
  const lastLine = async (layout: object) =>
    impactLines(await withFlag(await Scenario.installed(layout), 'apiServer').plan()).at(-1);
  expect([await lastLine(ONE_HOST), await lastLine(THREE)]).toEqual(['The API pauses', 'No step pauses the API']);
  const { shown } = await (await Scenario.installed(THREE)).reset();
  expect(impactLines(shown[0]).at(-1)).toBe('The API stops for good');
});

test.each([
  [['w10', 'w9', 'w8', 'w7', 'cp1'], 'cp1, w7 to w10'],
  [['w1', 'w2', 'w4', 'w5'], 'w1, w2, w4, w5'],
  [['n08.dc', 'n09.dc', 'n10.dc', 'n11.dc'], 'n08.dc to n11.dc'],
  ['abcdefgh'.split(''), 'a, b, c, d, e, f and 2 more'],
])('the hosts %j are listed as %s', (names, text) => {
  expect(hostList(names)).toBe(text);
});

test("in Markdown, users' text cannot leave its code block", () => {
  const text = '\n````\n# <img src=x> @all\n';
  const markdown = planMarkdown(planOf({ steps: [writing('w1', '', text)], warnings: [text] }), false);
  expect(markdown.replace(/^(`{5})text\n[^]*?\n\1$/gm, '(code)')).toMatch(
    /^### Plan: [\w ,;]+\.\n\n```text\nNo step pauses the API\n```\n\n\(code\)\n\n#### w1\n\n\(code\)$/,
  );
});
