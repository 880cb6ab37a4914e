import { readdirSync, readFileSync } from 'node:fs';
import { crowdedFolders, folderCycles, strayUnitNames } from './layout-rules.js';

const paths = ['src', 'test', 'scripts'].flatMap((root) =>
  readdirSync(root, { recursive: true, encoding: 'utf8' }).map((path) => `${root}/${path}`),
);
const files = new Map(
  paths.filter((path) => /\.(ts|js|sh)$/.test(path)).map((path) => [path, readFileSync(path, 'utf8')]),
);

const faults = [crowdedFolders, folderCycles, strayUnitNames].flatMap((rule) => rule(files));
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
