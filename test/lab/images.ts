import { mkdirSync, mkdtempSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { wrapLayer } from '../../src/artifacts/images/build.ts';
import { openApt } from '../../src/artifacts/packages/apt.ts';
import { exec } from '../../src/system/exec.ts';

const PROGRAMS = {
  traefik: '/usr/bin/traefik',
  prometheus: '/usr/bin/prometheus',
  'node-exporter': '/usr/bin/prometheus-node-exporter',
};

export const imageOf = (program: keyof typeof PROGRAMS) => `localhost/test/${program}:1`;

/** Builds an archive for each, from conda-forge's Traefik and Debian's Prometheus, and returns their paths. */
export async function buildProgramImages() {
  const folder = mkdtempSync(join(inject('scratch'), 'images-'));
  const [root, env] = [join(folder, 'root'), join(folder, 'env')];
  mkdirSync(root);
  const workspace = { folder, signal: undefined, progress() {}, note: console.error };
  const apt = await openApt({ vendor: 'Debian', name: 'trixie' }, 'amd64', workspace);
  await apt.get(['download', 'prometheus', 'prometheus-node-exporter', 'libc6']);
  for (const name of readdirSync(folder).filter((each) => each.endsWith('.deb')))
    await exec('dpkg-deb', ['--extract', join(folder, name), root]);
  for (const name of ['lib', 'lib64']) symlinkSync(`usr/${name}`, join(root, name));
  const channel = ['--override-channels', '--channel', 'conda-forge', '--no-deps'];
  await exec('micromamba', ['create', '--yes', '--prefix', env, ...channel, 'traefik==3.7.1']);
  await exec('cp', ['--dereference', join(env, 'bin/traefik'), join(root, 'usr/bin')]);
  await exec('micromamba', ['env', 'remove', '--yes', '--prefix', env]);

  const paths: string[] = [];
  for (const [name, program] of Object.entries(PROGRAMS)) {
    const [layer, path] = [join(folder, `${name}.layer`), join(folder, `${name}.tar`)];
    const members = ['lib', 'lib64', 'usr/lib64', 'usr/lib/x86_64-linux-gnu', program.slice(1)];
    await exec('tar', ['--create', '--file', layer, '--directory', root, '--exclude', 'gconv', ...members]);
    const image = { name: imageOf(name as keyof typeof PROGRAMS), tag: '1', arch: 'amd64' as const };
    await wrapLayer(path, image, layer, { Entrypoint: [program] });
    paths.push(path);
  }
  return paths;
}

const off = { enabled: false };
/** The preset, with the parts that have an image here. */
export const MONITORING = {
  prometheus: { image: imageOf('prometheus') },
  nodeExporter: { image: imageOf('node-exporter') },
  grafana: off,
  metricsServer: off,
};
