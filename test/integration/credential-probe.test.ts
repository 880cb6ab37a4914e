import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { commandOf } from '../../src/host/script.ts';
import { stateAfter } from '../support/inspection.ts';

// What each kubeconfig's requests get, in turn. 0 is no answer.
const ANSWERS = { good: [200], revoked: [401], lost: [0, 200], throttled: [429, 403], 'cut-off': [0, 0] };

test('a host asks the API a second time with those kubeconfigs that got no verdict', async () => {
  const left = structuredClone(ANSWERS);
  const server = createServer(({ url }, response) => {
    const status = left[url.split('/')[1]].shift() ?? 500;
    if (status > 0) response.writeHead(status).end();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const names = Object.keys(ANSWERS);
  const { credentials } = await stateAfter(
    'mount -t tmpfs none /etc; mkdir -p /etc/kubernetes/pki /etc/systemd/system; : > /etc/kubernetes/pki/ca.crt',
    "echo '# Written by garboard' > /etc/systemd/system/kubelet.service",
    ...names.map((name) => `${commandOf(['echo', `server: http://127.0.0.1:${port}/${name}`])} > /etc/${name}`),
    ['inspect_credentials', 3, ...names.map((name) => `/etc/${name}`)],
  );
  expect(credentials).toEqual({
    '/etc/good': 'accepted',
    '/etc/revoked': 'rejected',
    '/etc/lost': 'accepted',
    '/etc/throttled': 'accepted',
    '/etc/cut-off': 'unanswered',
  });
  expect(Object.values(left).flat()).toEqual([]);
});
