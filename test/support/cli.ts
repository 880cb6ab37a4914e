import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { BUNDLING } from '../../scripts/bundling.js';
import { type ExecOptions, tryExec } from '../../src/system/exec.ts';

/** Bundles the command as scripts/build.js does, but into `folder`, so that dist/ stays as it is. */
export async function buildCli(folder: string) {
  await build({
    ...BUNDLING,
    entryPoints: { garboard: fileURLToPath(new URL('../../src/cli/garboard.ts', import.meta.url)) },
    outdir: folder,
    // No package.json is near to say that these are modules.
    outExtension: { '.js': '.mjs' },
    splitting: true,
  });
  return (args: string[], options: ExecOptions) =>
    tryExec(process.execPath, [join(folder, 'garboard.mjs'), ...args], options);
}
