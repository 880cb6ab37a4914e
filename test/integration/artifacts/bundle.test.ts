import { execFileSync, spawnSync } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { fetchNode } from '../../../src/artifacts/nodejs/fetch.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { bundledPackagesOf } from '../../../src/desired/needs.ts';
import { STORAGE_ROLES } from '../../../src/schema/roles.ts';
import { OWN_ARCH as arch } from '../../../src/system/arch.ts';
import { exec, tryExec } from '../../../src/system/exec.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { NODEJS_VERSION } from '../../../src/versions/software.ts';
import { naming } from '../../support/failures.ts';
import { siteText } from '../../unit/bundle/fixtures.ts';

const root = mkdtempSync(join(tmpdir(), 'garboard-bundle-'));
const [outside, inside, bin] = ['outside', 'in side', 'bin'].map((name) => join(root, name));
const file = join(inside, 'prod.bundle');
let made: { size: number; sha256: string };
let peakKilobytes: number;

/** The garboard from the bundle, on a machine that has OpenSSH and nothing else. */
const garboard = (args: string[], program = join(inside, 'garboard/garboard')) =>
  spawnSync(program, args, { cwd: inside, env: { PATH: bin, HOME: inside }, encoding: 'utf8' });
const lockFile = join(inside, 'site.lock.json');
const store = openArtifactStore({
  source: 'bundle',
  bundle: file,
  cache: join(root, 'cache'),
  lockFile,
  onProgress() {},
});

beforeAll(async () => {
  for (const folder of [outside, inside, bin]) mkdirSync(folder);
  writeFileSync(join(outside, 'package.json'), '{"type": "module"}');
  await exec(process.execPath, ['scripts/build.js', '--no-types', '--into', outside]);
  // Storage's packages come only with its roles.
  const site = siteText('artifacts: { source: packages }').replace('etcd]', 'etcd, nfs, glusterfs]');
  writeFileSync(join(outside, 'site.yaml'), site);
  const peak = `process.on('exit', () => require('fs').writeFileSync('peak', String(process.resourceUsage().maxRSS)))`;
  writeFileSync(join(outside, 'peak.cjs'), peak);
  const args = ['-r', './peak.cjs', 'dist/garboard.js', 'bundle', '--output', file, '--arch', arch, '--json'];
  made = JSON.parse(await exec(process.execPath, args, { cwd: outside }));
  peakKilobytes = Number(readFileSync(join(outside, 'peak'), 'utf8'));

  writeFileSync(lockFile, readFileSync(join(outside, 'site.lock.json')));
  rmSync(outside, { recursive: true });
  writeFileSync(join(inside, 'site.yaml'), siteText('artifacts: { bundle: ./prod.bundle }'));
  await exec('tar', ['xf', file, 'garboard'], { cwd: inside });
  for (const name of ['ssh', 'readlink']) {
    symlinkSync((await exec('sh', ['-c', `command -v ${name}`])).trim(), join(bin, name));
  }
});
afterAll(() => rmSync(root, { recursive: true }));

test('is written in far less memory than its size', () => {
  expect(made).toMatchObject({ source: 'packages', systems: ['debian-13'], versions: { etcd: ['3.5.16'] } });
  expect(peakKilobytes * 1024).toBeLessThan(made.size / 2);
});

test('the garboard inside runs with no Node on PATH, also through a link, and finds its bundle whole', () => {
  symlinkSync(join(inside, 'garboard/garboard'), join(root, 'link'));
  expect(garboard(['--version'], join(root, 'link')).stdout).toBe(`${RELEASE}\n`);
  expect(JSON.parse(garboard(['bundle', 'verify', file, '--json']).stdout)).toEqual(made);
  expect(readFileSync(join(inside, 'garboard/node/LICENSE'), 'utf8')).toContain('Node.js is licensed');
});

test('its apply gets as far as the hosts', () => {
  const { status, stdout, stderr } = garboard(['apply', '--yes']);
  expect(stdout + stderr).toContain('Connection refused');
  expect(status).toBe(1);
});

test('supplies programs that run, and that the lock file from outside accepts', async () => {
  const lock = readFileSync(lockFile, 'utf8');
  const { path } = await store.fetch({ component: 'etcd', version: '3.5.16', arch, file: 'etcd' });
  expect(await exec(path, ['--version'])).toContain('3.5.16');
  expect(readFileSync(lockFile, 'utf8')).toBe(lock);
});

test("supplies the hosts' Node.js, which loads no library of this machine but glibc", async () => {
  const lock = readFileSync(lockFile, 'utf8');
  const node = join(root, 'node-for-hosts');
  symlinkSync((await fetchNode(store, { source: 'bundle' }, arch)).path, node);
  const script = 'JSON.stringify([process.versions.node, ...process.report.getReport().sharedObjects])';
  const [version, ...libraries]: string[] = JSON.parse(await exec(node, ['--print', script]));
  expect(version).toBe(NODEJS_VERSION);
  const GLIBC = /(^|\/)(linux-vdso|ld-linux.*|lib(c|m|dl|rt|pthread))\.so/;
  expect(libraries.filter((path) => !path.startsWith(`${node}.unpacked/`) && !GLIBC.test(path))).toEqual([]);
  expect(readFileSync(lockFile, 'utf8')).toBe(lock);
});

test('apt can get every OS package and all that they need from its repository alone', async () => {
  const [repository, apt] = [join(root, 'repository'), join(root, 'apt')];
  for (const folder of ['etc/apt', 'var/lib/apt/lists/partial', 'var/cache/apt/archives/partial', '../repository']) {
    mkdirSync(join(apt, folder), { recursive: true });
  }
  execFileSync('tar', ['xf', (await store.osPackages('debian-13', arch))!.path, '-C', repository]);
  // With copy:, apt reads each package and checks it against the index.
  writeFileSync(join(apt, 'etc/apt/sources.list'), `deb [trusted=yes] copy:${repository} ./\n`);
  writeFileSync(join(apt, 'status'), '');
  writeFileSync(join(apt, 'config'), `Dir "${apt}"; Dir::State::Status "${apt}/status"; APT::Sandbox::User "root";\n`);
  const env = { APT_CONFIG: join(apt, 'config') };
  await exec('apt-get', ['update'], { env });
  const wanted = bundledPackagesOf({ nodes: {}, groups: {}, hosts: [{ roles: STORAGE_ROLES }] }).map(
    (names) => names.apt,
  );
  const install = await tryExec('apt-get', ['install', '-y', '--download-only', '--no-install-recommends', ...wanted], {
    env,
  });
  expect(install).toMatchObject({ code: 0 });
  // An older host would need these to upgrade libc6, libsystemd0 and libmount1.
  const names = readdirSync(repository).map((name) => name.split('_')[0]);
  expect(names).toEqual(expect.arrayContaining(['libc6', 'libc-bin', 'systemd', 'udev', 'util-linux']));
});

test.each([
  ['bundle', ['--output FILE']],
  ['bundle --output prod.bundle', ['prod.bundle', 'exists']],
  ['bundle --output nowhere/new', ['nowhere/new', 'folder']],
  ['bundle --output new --arch mips', ['mips', 'amd64', 'arm64']],
  ['bundle --output new --packages rocky-9', ['rocky-9=./rpms']],
  ['bundle --output new --system none --upgrade-from 1.35.9', ['1.35.9', '1.34.3']],
  ['bundle verify prod.bundle --output new', ["unknown option '--output'"]],
])('%s is invalid input', (line, facts) => {
  expect(garboard(line.split(' '))).toMatchObject({ status: 3, stderr: naming(...facts) });
});

// It spoils the bundle, so it comes last.
test('a bundle that was truncated stops apply, and fails its check', () => {
  truncateSync(file, made.size - 1_000_000);
  const stderr = naming('prod.bundle', `${made.size - 1_000_000} bytes`);
  expect(garboard(['apply', '--yes'])).toMatchObject({ status: 3, stderr });
  expect(garboard(['bundle', 'verify', file])).toMatchObject({ status: 1, stderr });
});
