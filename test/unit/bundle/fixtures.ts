import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { type BundleFile, writeBundle } from '../../../src/bundle/write.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { temporaryFolder } from '../artifacts/fixtures.ts';

export const ABOUT: Parameters<typeof writeBundle>[1] = {
  site: 'prod',
  source: 'packages',
  versions: {
    kubernetes: ['1.34.3'],
    etcd: ['3.5.17'],
    containerd: ['1.7.24'],
    runc: ['1.1.15'],
    cni: ['1.1.1'],
    coredns: ['1.8.4'],
    pause: ['0.2.1'],
    busybox: ['1.37.0'],
  },
  architectures: ['amd64'],
  systems: ['debian-13', 'rocky-9', 'rocky-9.6'],
  garboard: { release: '0.1.0', node: '20.20.2', platform: 'linux-x64' },
};

const CONTENTS = {
  'artifacts/kubernetes/1.34.3/amd64/kubelet': 'the kubelet',
  'os-packages/debian-13/amd64.tar': 'debs',
  'os-packages/rocky-9/all.tar': 'rpms of 9',
  'os-packages/rocky-9.6/amd64.tar': 'rpms of 9.6',
};

/** A bundle of a few bytes. */
export async function smallBundle(about: object = {}, more: BundleFile[] = []) {
  const folder = temporaryFolder();
  const path = join(folder, 'prod.bundle');
  const files = Object.entries(CONTENTS).map(([name, text]) => ({ path: name, content: Buffer.from(text) }));
  const written = await writeBundle(path, { ...ABOUT, ...about }, [...files, ...more]);
  const edit = (change: (bytes: string) => string) =>
    writeFileSync(path, change(readFileSync(path, 'latin1')), 'latin1');
  return { folder, path, written, edit };
}

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const { port } = server.address() as AddressInfo;
await once(server.close(), 'close');

/** Its host is at a closed port of this machine. */
export const siteText = (more: string, versions = 'kubernetes: 1.34.3') => `apiVersion: garboard/v1
kind: Site
name: prod
versions: { ${versions} }
hosts: [{ name: cp1, ip: 192.0.2.11, roles: [control-plane, etcd], ssh: { address: 127.0.0.1, port: ${port} } }]
ssh: { configFile: /dev/null }
${more}
`;

export function siteIn(folder: string, more: string, versions?: string) {
  writeFileSync(join(folder, 'site.yaml'), siteText(more, versions));
  return loadSite([join(folder, 'site.yaml')], {});
}
