import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { OPERATOR_NODE } from '../artifacts/bundle/manifest.ts';
import { GarboardError } from '../errors/error.ts';
import { buildFolder, usesSharedLibraries } from '../system/runtime.ts';
import { RELEASE } from '../util/release.ts';
import type { BundleFile } from './write.ts';

// It needs nothing on PATH, unless it is run through a link.
const LAUNCHER = `#!/bin/sh
self=$0
[ ! -L "$self" ] || self=$(readlink -f "$self")
case $self in */*) here=\${self%/*} ;; *) here=. ;; esac
exec "$here/node/bin/node" "$here/dist/garboard.js" "$@"
`;

/** From the folder above the binary: where nodejs.org's archives have it, and where packages of them do. */
const LICENCES = ['LICENSE', 'share/doc/nodejs/LICENSE', 'share/doc/node/LICENSE', 'share/licenses/nodejs/LICENSE'];

/** The folder `garboard/` of a bundle: the running build, and the Node that runs it. */
export async function runtimeFiles(): Promise<BundleFile[]> {
  const node = await realpath(process.execPath);
  const licence = await licenceOf(node, process.config.variables);
  const manifest = { name: 'garboard', version: RELEASE, type: 'module' };
  return [
    { path: 'garboard/garboard', content: Buffer.from(LAUNCHER), isProgram: true },
    { path: 'garboard/package.json', content: Buffer.from(`${JSON.stringify(manifest)}\n`) },
    ...(await builtFiles()),
    { path: 'garboard/node/LICENSE', content: { from: licence } },
    { path: OPERATOR_NODE, content: { from: node }, isProgram: true },
  ];
}

/** The path of the licence of a Node that a bundle can include. `variables` are those that it was built with. */
export async function licenceOf(node: string, variables: object): Promise<string> {
  const unfit = (reason: string): GarboardError =>
    new GarboardError('runtime-unfit', `the bundle cannot include ${node}: ${reason}`, {
      fix: 'Unpack a release from nodejs.org, and run garboard bundle with its bin/node first on PATH.',
    });
  if (usesSharedLibraries(variables)) throw unfit("it was built to use this machine's shared libraries");
  for (const path of LICENCES.map((each) => join(node, '../..', each))) {
    if ((await readFile(path, 'utf8').catch(() => '')).includes('Node.js')) return path;
  }
  throw unfit('its licence is not installed with it');
}

/** Read at once, so that a build that replaces them meanwhile cannot mix two releases. */
async function builtFiles(): Promise<BundleFile[]> {
  const dist = buildFolder();
  if (!existsSync(join(dist, 'garboard.js'))) {
    throw new GarboardError(
      'runtime-unfit',
      `the bundle cannot include garboard: ${dist} does not contain a build of garboard`,
      {
        fix: 'Run npm run build and use dist/garboard.js. If you use garboard as a library, mark it as external in your bundler.',
      },
    );
  }
  const chunks = (await readdir(join(dist, 'chunks'))).map((name) => `chunks/${name}`);
  const names = [...(await readdir(dist)), ...chunks].filter((name) => /\.m?js(\.LEGAL\.txt)?$/.test(name)).sort();
  return Promise.all(
    names.map(async (name) => ({ path: `garboard/dist/${name}`, content: await readFile(join(dist, name)) })),
  );
}
