import { dirname, join } from 'node:path';
import ts from 'typescript';

// Each rule takes the text of every code file, by path, and returns what breaks it.

const MAX_FILES = 25;

export function crowdedFolders(files) {
  const counts = new Map();
  for (const path of files.keys()) counts.set(dirname(path), (counts.get(dirname(path)) ?? 0) + 1);
  return [...counts]
    .filter(([, count]) => count > MAX_FILES)
    .map(([folder, count]) => `${folder} holds ${count} files, and the limit is ${MAX_FILES}`);
}

/** Types count as values do. A folder's own files count as one more subfolder, so they cannot be both above and below another. */
export function folderCycles(files) {
  const imports = new Map();
  for (const [path, text] of files) {
    if (!/^src\/.*\.ts$/.test(path)) continue;
    for (const { fileName } of ts.preProcessFile(text).importedFiles.filter((each) => each.fileName.startsWith('.'))) {
      const [from, to] = whereTheyPart(path, join(dirname(path), fileName));
      if (from !== to) imports.set(from, (imports.get(from) ?? new Map()).set(to, path));
    }
  }
  const reaches = (start, goal) => {
    const seen = new Set([start]);
    for (const folder of seen) for (const next of imports.get(folder)?.keys() ?? []) seen.add(next);
    return seen.has(goal);
  };
  return [...imports].flatMap(([from, targets]) =>
    [...targets]
      .filter(([to]) => reaches(to, from))
      .map(([to, path]) => `${path} imports from ${to}, which leads back to ${from}`),
  );
}

function whereTheyPart(...paths) {
  const [a, b] = paths.map((path) => dirname(path).split('/'));
  const depth = a.concat(b).findIndex((_, index) => a[index] !== b[index]);
  return [a, b].map((names) => (depth < 0 ? names : names.slice(0, depth + 1)).join('/'));
}

export function strayUnitNames(files) {
  const isComponent = (path) => path.startsWith('src/components/');
  const declared = [...files].flatMap(([path, text]) =>
    isComponent(path)
      ? [...text.matchAll(/(?:_UNIT = |name: |setupUnit\()'(garboard-[a-z-]+)'/g)].map(([, name]) => name)
      : [],
  );
  // The format of a backup, in double quotes, has the same name as a unit.
  const pattern = new RegExp(`(?<![-\\w]|'")(${declared.join('|')})\\b`);
  return [...files].flatMap(([path, text]) => {
    const name = path.startsWith('src/') && !isComponent(path) && pattern.exec(text)?.[1];
    return name ? `${path} names the unit ${name}: take that from src/components/index.ts` : [];
  });
}
