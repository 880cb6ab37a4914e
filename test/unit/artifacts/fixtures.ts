/// <reference types="node" />
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { StoreOptions } from '../../../src/artifacts/artifact-store.ts';
import type { FetchEvent } from '../../../src/artifacts/progress.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';

export const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'garboard-artifacts-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Serves on loopback until the test ends, and returns the base URL. */
export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An operator's machine with an empty cache. Both mirrors are always set, so no test reaches a real site. */
export function machine(url: string) {
  const folder = temporaryFolder();
  const cache = join(folder, 'cache');
  const lockFile = join(folder, 'site.lock.json');
  const events: FetchEvent[] = [];
  const settings = { source: 'upstream', mirror: url, imageMirror: url, cache, lockFile } as const;
  const open = (options: Partial<StoreOptions> = {}) =>
    openArtifactStore({ ...settings, onProgress: (event) => events.push(event), ...options });
  return { folder, cache, lockFile, events, settings, open };
}

/** Reads an image archive with the system's tar, and checks each blob against its descriptor. */
export function readImage(path: string) {
  const member = (name: string) => execFileSync('tar', ['-xOf', path, name], { maxBuffer: 1 << 28 });
  const blob = ({ digest, size }) => {
    const content = member(`blobs/${digest.replace(':', '/')}`);
    if (`sha256:${sha256(content)}` !== digest || content.length !== size) throw new Error(`${digest} is damaged`);
    return content;
  };
  const index = JSON.parse(member('index.json').toString());
  const manifest = JSON.parse(blob(index.manifests[0]).toString());
  return {
    layout: JSON.parse(member('oci-layout').toString()),
    manifests: index.manifests,
    name: index.manifests[0].annotations['io.containerd.image.name'],
    config: JSON.parse(blob(manifest.config).toString()),
    layers: manifest.layers.map(blob) as Buffer[],
  };
}
