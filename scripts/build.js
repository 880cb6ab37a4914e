import { execFileSync } from 'node:child_process';
import { chmod, rm, writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { BUNDLING, HOST_PROGRAMS } from './bundling.js';
import { noticesOf } from './notices.js';

// Tests build into a folder of their own, so that dist/ stays as it is.
const { values: flags } = parseArgs({ options: { into: { type: 'string' }, 'no-types': { type: 'boolean' } } });
const outdir = `${flags.into ?? '.'}/dist`;

await rm(outdir, { recursive: true, force: true });
const operators = await build({
  ...BUNDLING,
  metafile: true,
  entryPoints: {
    garboard: 'src/cli/garboard.ts',
    index: 'src/index.ts',
    'post-renderer': 'src/addons/post-renderer.ts',
  },
  outdir,
  // src/system/runtime.ts finds the build from a chunk.
  chunkNames: 'chunks/[name]-[hash]',
  // Each command's code loads when the command runs.
  splitting: true,
  legalComments: 'linked',
});
const hosts = await build({ ...HOST_PROGRAMS, outdir, metafile: true });
await writeFile(`${outdir}/THIRD-PARTY-NOTICES.txt`, noticesOf([operators.metafile, hosts.metafile]));
await chmod(`${outdir}/garboard.js`, 0o755);

if (!flags['no-types']) {
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly'], { stdio: 'inherit' });
}
