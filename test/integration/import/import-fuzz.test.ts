import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { GarboardError } from '../../../src/errors/error.ts';
import { readIni } from '../../../src/import/ansible/ini.ts';
import { Inventory } from '../../../src/import/ansible/inventory.ts';
import { scalarData } from '../../../src/import/core/data.ts';
import { Budget } from '../../../src/import/core/limits.ts';
import { Report } from '../../../src/import/core/report.ts';
import { parsePath } from '../../../src/import/deckhand/paths.ts';
import { type ImportedSite, importSite } from '../../../src/import/import-site.ts';
import { readPrinted } from '../../../src/import/magnum/printed.ts';
import { expandVariables } from '../../../src/import/read/env.ts';
import { readYaml } from '../../../src/import/read/yaml.ts';
import { Random } from '../../model/histories/random.ts';
import { FIXTURES } from '../../unit/import/fixtures.ts';
import { folderOf, loaded } from '../../unit/import/helpers.ts';

const [TEXTS, MUTANTS] = [4000, 80];
const PIECES = [
  ...String.raw`[ ] { } ( ) : , = ' " """ \ \x \u # ; . - * &a *a <<: ? ! !!set !!binary !vault`.split(' '),
  ...'| > {{ }} {% $ $A ${ ${A} ${A:- [1:3] [all] [] {} ::'.split(' '),
  ...' |\t|\n|\n  |\n- |---\n|: |[a:vars]\n|[a:children]\n'.split('|'),
  ...'a all null True 0 -1 1e999 99999999999 __proto__ constructor \uFDD0 é 💥'.split(' '),
];
const VALUES = [
  '[]',
  '{}',
  '[[a]]',
  '[{a: b}]',
  '{a: [b]}',
  'null',
  '""',
  '0',
  '-1',
  'true',
  '"{{ x }}"',
  '"${A}"',
  '::1',
  'a b',
  '__proto__',
  '10.0.0.0/8',
  '"\\n"',
];

const KNOWN_VARIABLE = /_(IP|COUNT|FLAVOR)$|PASSWORD|PROXY|^(API_ADDRESS|PEAR|IMAGE|KEY_NAME|SSH_USER|SUBNET_RANGE)$/;

/** Anything but a result or a refusal that exits 3 is a crash. */
async function crashOf(work: () => unknown) {
  try {
    await work();
    return undefined;
  } catch (error) {
    return error instanceof GarboardError && error.exitCode === 3 ? undefined : error;
  }
}

const place = { file: 'f', line: 1, column: 1 };
const reading = () => ({ budget: new Budget(), report: new Report(), env: new Map([['A', '$A']]) });

function ini(text: string) {
  const context = reading();
  const inventory = new Inventory(context.budget);
  readIni('f', text, inventory, context);
  inventory.close(place);
}

test.for(
  Object.entries({
    'an INI inventory': ini,
    'a Python literal': (text: string) => ini(`[all:vars]\nv=${text.replaceAll('\n', '')}`),
    YAML: (text: string) => readYaml('f', text, reading()),
    "the OpenStack client's table": (text: string) =>
      readPrinted(
        'f',
        `| Field | Value       |\n| parameters | ${text.replaceAll('\n', ' |\n| | ')} |\n+-+-+`,
        reading(),
      ),
    'shell assignments': (text: string) => readPrinted('f', `a=${text}`, reading()),
    'a Deckhand path': (text: string) => parsePath(scalarData(place, text), place),
    'text with variables': (text: string) => expandVariables('f', text, reading()),
  }),
)('no text crashes the reader of %s', async ([, read]) => {
  for (let seed = 0; seed < TEXTS; seed++) {
    const random = new Random(seed);
    const text = Array.from({ length: 1 + random.below(12) }, () => random.pick(PIECES)).join('');
    expect(await crashOf(() => read(text)), JSON.stringify(text)).toBeUndefined();
  }
});

function mutated(text: string, random: Random) {
  const lines = text.split('\n');
  const [at, line] = [random.below(text.length), random.below(lines.length)];
  const values = [...text.matchAll(/(?<=: |=)[^\s,{}[\]]+|(?<=: )[[{].*[\]}]$/gm)];
  const [index, old] = random.pick(values.map((match): [number, string] => [match.index, match[0]])) ?? [0, ''];
  return random.pick([
    () => text.slice(0, at) + random.pick(PIECES) + text.slice(at + random.below(3)),
    () => lines.toSpliced(line, 1).join('\n'),
    () => lines.toSpliced(line, 0, random.pick(lines)).join('\n'),
    ...Array(4).fill(() => text.slice(0, index) + random.pick(VALUES) + text.slice(index + old.length)),
  ])();
}

test.for(Object.keys(FIXTURES))('a damaged file of %s is refused, or gives a valid site', async (format) => {
  let imports = 0;
  for (let seed = 0; seed < MUTANTS; seed++) {
    const random = new Random(seed);
    const files = { ...FIXTURES[format] };
    for (let count = random.below(3); count >= 0; count--) {
      const name = random.pick(Object.keys(files));
      files[name] = mutated(files[name], random);
    }
    const folder = folderOf(files);
    const envFiles = '.env' in files ? [`${folder}/.env`] : [];
    let result: ImportedSite | undefined;
    const crash = await crashOf(async () => (result = await importSite(format, [folder], { envFiles })));
    // The damage may bring a variable of its own, for which no value is known to fit.
    const isLoadable = result?.variables.every(({ name }) => KNOWN_VARIABLE.test(name));
    const problems = isLoadable
      ? await loaded(result, folder).then(
          () => undefined,
          (error) => error.problems ?? error,
        )
      : undefined;
    expect(crash ?? problems, `seed ${seed}`).toBeUndefined();
    if (isLoadable) imports++;
    rmSync(folder, { recursive: true });
  }
  // Damage that the parsers always caught would leave the mappings untried.
  expect(imports).toBeGreaterThan(MUTANTS / 4);
});
