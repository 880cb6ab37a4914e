import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { OWN_ARCH as native } from '../../../src/system/arch.ts';
import { exec, tryExec } from '../../../src/system/exec.ts';
import { resolveVersions } from '../../../src/versions/resolve.ts';
import { SOFTWARE, SOFTWARE_FILES, type Software } from '../../../src/versions/software.ts';
import { failure, naming } from '../../support/failures.ts';
import { readImage, sha256, temporaryFolder } from '../../unit/artifacts/fixtures.ts';

const versions = resolveVersions({ pinned: { kubernetes: '1.34.3' }, source: 'packages' });
const ELF_MACHINE = { amd64: 62, arm64: 183 };

const open = (cache?: string) =>
  openArtifactStore({
    source: 'packages',
    cache,
    lockFile: join(temporaryFolder(), 'site.lock.json'),
    onProgress() {},
  });
const refOf = (component: Software, file: string, arch = native) => ({
  component,
  version: versions[component],
  arch,
  file,
});
const everything = SOFTWARE.flatMap((component) => SOFTWARE_FILES[component].map((file) => refOf(component, file)));

async function unpackImage(component: Software) {
  const { name, config, layers } = readImage((await open().fetch(refOf(component, 'image.tar'))).path);
  expect(name).toBe(`localhost/garboard/${component}:${versions[component]}`);
  const root = temporaryFolder();
  writeFileSync(join(root, 'layer.tar'), layers[0]);
  await exec('tar', ['-xf', 'layer.tar'], { cwd: root });
  return { root, entrypoint: config.config.Entrypoint };
}

/** An image holds no loader, so its program may not ask for one. */
function expectStatic(path: string) {
  const elf = readFileSync(path);
  const [table, size, count] = [Number(elf.readBigUInt64LE(32)), elf.readUInt16LE(54), elf.readUInt16LE(56)];
  const PT_INTERP = 3;
  expect(Array.from({ length: count }, (_, index) => elf.readUInt32LE(table + index * size))).not.toContain(PT_INTERP);
}

test('supplies every file, and then needs no package tool', async () => {
  const store = open();
  const artifacts = await Promise.all(everything.map((ref) => store.fetch(ref)));
  expect(await store.lockedVersions()).toEqual(versions);
  for (const { path, size, sha256: digest } of artifacts) {
    expect([lstatSync(path).size, sha256(readFileSync(path))]).toEqual([size, digest]);
  }

  vi.stubEnv('PATH', temporaryFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  const warm = open();
  expect(await Promise.all(everything.map((ref) => warm.fetch(ref)))).toEqual(artifacts);
});

test.each([
  ['kubernetes', 'kube-apiserver', '--version'],
  ['kubernetes', 'kube-controller-manager', '--version'],
  ['kubernetes', 'kube-scheduler', '--version'],
  ['kubernetes', 'kubelet', '--version'],
  ['kubernetes', 'kube-proxy', '--version'],
  ['kubernetes', 'kubectl', 'version --client'],
  ['etcd', 'etcd', '--version'],
  ['etcd', 'etcdctl', 'version'],
  ['etcd', 'etcdutl', 'version'],
  ['containerd', 'containerd', '--version'],
  ['containerd', 'containerd-shim-runc-v2', '-v'],
  ['containerd', 'ctr', '--version'],
] as const)('%s: %s prints its version', async (component, file, args) => {
  const program = join(temporaryFolder(), file);
  symlinkSync((await open().fetch(refOf(component, file))).path, program);
  expect(await exec(program, args.split(' '))).toContain(versions[component]);
});

test.each(SOFTWARE_FILES.cni)('the CNI plugin %s speaks version 1.0.0', async (file) => {
  const { path } = await open().fetch(refOf('cni', file));
  const answer = await exec(path, [], { env: { CNI_COMMAND: 'VERSION' } });
  expect(JSON.parse(answer).supportedVersions).toContain('1.0.0');
});

// It needs Debian 13's glibc, so only the lab's hosts are sure to run it.
test('runc is a program that holds its version', async () => {
  const elf = readFileSync((await open().fetch(refOf('runc', 'runc'))).path);
  expect(elf.readUInt16LE(18)).toBe(ELF_MACHINE[native]);
  expect(elf.includes(versions.runc)).toBe(true);
});

test('the CoreDNS image holds CoreDNS', async () => {
  const { root, entrypoint } = await unpackImage('coredns');
  expectStatic(join(root, entrypoint[0]));
  expect(await exec(join(root, entrypoint[0]), ['-version'])).toContain(`CoreDNS-${versions.coredns}`);
});

test('the pause image sleeps until it is told to stop', async () => {
  const { root, entrypoint } = await unpackImage('pause');
  expectStatic(join(root, entrypoint[0]));
  const child = spawn(join(root, entrypoint[0]), entrypoint.slice(1));
  onTestFinished(() => void child.kill('SIGKILL'));
  await expect.poll(() => readFileSync(`/proc/${child.pid}/stat`, 'utf8'), { timeout: 30_000 }).toContain('(pause) S');
  child.kill();
  expect(await once(child, 'close')).toEqual([0, null]);
});

test('busybox has every applet that its image links to', async () => {
  const { root } = await unpackImage('busybox');
  const bin = join(root, 'bin');
  expectStatic(join(bin, 'busybox'));
  const links = (await exec(join(bin, 'ls'), [bin])).trim().split('\n');
  const applets = (await exec(join(bin, 'busybox'), ['--list'])).split('\n');
  expect(links.filter((name) => name !== 'busybox' && !applets.includes(name))).toEqual([]);
  expect((await tryExec(join(bin, 'busybox'), [])).stdout).toContain(`BusyBox v${versions.busybox}`);
});

// An empty cache, so that apt runs on every machine. Another architecture's programs are not run.
test("gets Debian's packages for arm64, and names the pin when Debian has another version", async () => {
  const store = open(temporaryFolder());
  await expect(store.fetch({ ...refOf('etcd', 'etcd', 'arm64'), version: '3.6.14' })).rejects.toMatchObject({
    ...failure('version-unavailable', 'etcd 3.5.16', '3.6.14'),
    fix: naming('versions.etcd', '3.5.16', 'artifacts.source'),
  });
  for (const component of ['etcd', 'containerd', 'runc', 'cni'] as const) {
    for (const file of SOFTWARE_FILES[component]) {
      const { path } = await store.fetch(refOf(component, file, 'arm64'));
      expect(readFileSync(path).readUInt16LE(18), file).toBe(ELF_MACHINE.arm64);
    }
  }
  expect(readImage((await store.fetch(refOf('pause', 'image.tar', 'arm64'))).path).config.architecture).toBe('arm64');
});

test('names the pin of a Kubernetes that conda-forge lacks', async () => {
  await expect(open().fetch({ ...refOf('kubernetes', 'kubelet'), version: '1.34.999' })).rejects.toMatchObject({
    ...failure('package-unavailable', 'kubernetes 1.34.999', native, 'conda-forge'),
    fix: naming('versions.kubernetes', 'micromamba search'),
  });
});
