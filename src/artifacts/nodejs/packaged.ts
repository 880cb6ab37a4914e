import { join } from 'node:path';
import { ARTIFACTS } from '../../cluster/paths.ts';
import { type Architecture, NODEJS_VERSION } from '../../versions/software.ts';
import { installPackages } from '../packages/conda.ts';
import type { Workspace } from '../source.ts';
import { writeSelfUnpacking } from './self-unpacking.ts';

/** Node.js and every library that it loads, less glibc. Pinned, since the lock file holds the digest of them all. */
const PACKAGES: [name: string, version: string, amd64Build: string, libraries: string[]][] = [
  ['nodejs', NODEJS_VERSION, 'h3d65ac4_0', ['libnode.so.137']],
  ['c-ares', '1.34.8', 'hebe6cf0_2', ['libcares.so.2']],
  ['icu', '78.3', 'py310h44b86e0_2', ['libicudata.so.78', 'libicui18n.so.78', 'libicuuc.so.78']],
  ['libbrotlicommon', '1.2.1', 'h39a168f_0', ['libbrotlicommon.so.1']],
  ['libbrotlidec', '1.2.1', 'ha411449_0', ['libbrotlidec.so.1']],
  ['libbrotlienc', '1.2.1', 'h018ffa1_0', ['libbrotlienc.so.1']],
  ['libgcc', '16.2.0', 'ha9f2e26_7', ['libgcc_s.so.1']],
  ['libnghttp2', '1.68.1', 'h74cf4be_1', ['libnghttp2.so.14']],
  ['libsqlite', '3.54.1', 'h13e7031_0', ['libsqlite3.so.0']],
  ['libstdcxx', '16.2.0', 'h934c35e_7', ['libstdc++.so.6']],
  ['libuv', '1.52.1', 'h280c20c_1', ['libuv.so.1']],
  ['libzlib', '1.3.2', 'h25fd6f3_3', ['libz.so.1']],
  ['openssl', '3.6.5', 'h781a0a9_0', ['libcrypto.so.3', 'libssl.so.3']],
  ['zstd', '1.5.7', 'hb78ec9c_7', ['libzstd.so.1']],
];

export async function deliverPackagedNode(arch: Architecture, workspace: Workspace): Promise<string> {
  const request = {
    what: `Node.js ${NODEJS_VERSION}`,
    specs: PACKAGES.map(([name, version, build]) => `${name}==${version}${arch === 'amd64' ? `=${build}` : ''}`),
    folders: ['bin', 'lib'],
    // OpenSSL gets the prefix written into it, and looks there for a configuration that it can do without. So the
    // prefix must be the same on every machine, and on a host only root may be able to create it.
    relocateTo: `${ARTIFACTS}/nodejs`,
    fix: 'Set artifacts.node to a Node.js binary for the hosts, or set artifacts.source to upstream.',
  };
  await installPackages(request, arch, workspace);
  const libraries = PACKAGES.flatMap(([, , , files]) => files.map((file) => `lib/${file}`));
  const path = join(workspace.folder, 'node');
  await writeSelfUnpacking(path, workspace.folder, 'bin/node', libraries);
  return path;
}
