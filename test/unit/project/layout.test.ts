import { expect, test } from 'vitest';
import { crowdedFolders, folderCycles, strayUnitNames } from '../../../scripts/layout-rules.js';

const filesOf = (texts: Record<string, string>) => new Map(Object.entries(texts));

test.each([
  [25, 0],
  [26, 1],
])('a folder of %i files has %i faults', (length, faults) => {
  expect(crowdedFolders(new Map(Array.from({ length }, (_, index) => [`src/a/${index}.ts`, ''])))).toHaveLength(faults);
});

test.each([
  ['through a type', { 'src/a/x.ts': "import '../b/y.ts';", 'src/b/y.ts': "import type { Z } from '../a/z.ts';" }, 2],
  [
    'through a subfolder',
    { 'src/a/deep/x.ts': "import '../../b/y.ts';", 'src/b/y.ts': "await import('../a/z.ts');" },
    2,
  ],
  ['with its own subfolder', { 'src/a/x.ts': "import './deep/y.ts';", 'src/a/deep/y.ts': "import '../z.ts';" }, 2],
  ['that is none', { 'src/a/x.ts': "import '../b/y.ts'; import './z.ts';", 'src/b/y.ts': "import '../c/z.ts';" }, 0],
])('a cycle %s', (_, texts, faults) => {
  expect(folderCycles(filesOf(texts))).toHaveLength(faults);
});

test("only the components name garboard's units", () => {
  const declared = { 'src/components/a/a.ts': "unit: { name: 'garboard-a' }" };
  expect(strayUnitNames(filesOf(declared))).toEqual([]);
  expect(strayUnitNames(filesOf({ ...declared, 'src/host/x.sh': 'stop garboard-a.service' }))).toHaveLength(1);
});
