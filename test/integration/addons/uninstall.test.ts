import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openHelm } from '../../../src/addons/helm.ts';
import { openArtifactStore } from '../../../src/artifacts/store/open.ts';
import { HELM_VERSIONS } from '../../../src/versions/tools.ts';
import { HELM_3, helmProgram } from '../../support/charts.ts';
import { temporaryFolder } from '../../unit/artifacts/fixtures.ts';
import { siteIn } from '../../unit/bundle/fixtures.ts';

/** Writes the kubeconfig of an API that tells its version, and fails every other request. */
async function failingApi(path: string) {
  const failure = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code: 500, message: 'etcd has no leader' };
  const server = createServer(({ url }, response) => {
    const isVersion = url.startsWith('/version');
    response.writeHead(isVersion ? 200 : 500, { 'content-type': 'application/json' });
    response.end(JSON.stringify(isVersion ? { major: '1', minor: '34', gitVersion: 'v1.34.3' } : failure));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const contexts = [{ name: 'a', context: { cluster: 'a' } }];
  writeFileSync(path, JSON.stringify({ clusters: [{ name: 'a', cluster }], contexts, 'current-context': 'a' }));
}

test.for([HELM_3, HELM_VERSIONS.packages])('Helm %s fails to remove a release that it cannot read', async (version) => {
  const folder = temporaryFolder();
  const { site } = await siteIn(folder, 'artifacts: { source: packages }');
  const store = openArtifactStore({ ...site.artifacts, lockFile: join(folder, 'site.lock.json'), onProgress() {} });
  await helmProgram(version, store);
  const kubeconfig = join(folder, 'kubeconfig');
  await failingApi(kubeconfig);
  const helm = openHelm(site, store, folder, new AbortController().signal);
  await expect(helm.uninstall({ name: 'web', namespace: 'web' }, kubeconfig, 10)).rejects.toMatchObject({
    code: 'helm-failed',
    evidence: expect.stringContaining('etcd has no leader'),
  });
});
