import { type ChildProcess, spawn } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { chmodSync, copyFileSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { API_USER } from '../../src/cluster/users.ts';
import { kubeClient } from '../../src/kube/client.ts';
import { pki } from '../../src/pki/pki.ts';
import { renderKubeconfig } from '../../src/render/secrets.ts';
import { openTunnel } from '../../src/ssh/tunnel.ts';
import { OWN_ARCH } from '../../src/system/arch.ts';
import { DAY_MS } from '../../src/util/time.ts';
import { freePort } from './free-port.ts';

const VERSIONS = { etcd: '3.5.16', kubernetes: '1.34.3' };
const PROGRAMS = { etcd: 'etcd', 'kube-apiserver': 'kubernetes', 'kube-controller-manager': 'kubernetes' } as const;
const READY_MS = 120_000;
const CONTROLLERS =
  'garbagecollector,namespace,statefulset,serviceaccount,persistentvolume-binder,pvc-protection,pv-protection';

/** Those that the folder lacks. */
export async function fetchPrograms(folder: string) {
  const store = openArtifactStore({ source: 'packages', lockFile: join(folder, 'lock.json'), onProgress() {} });
  for (const [file, component] of Object.entries(PROGRAMS)) {
    const program = join(folder, file);
    if (existsSync(program)) continue;
    copyFileSync((await store.fetch({ component, version: VERSIONS[component], arch: OWN_ARCH, file })).path, program);
    chmodSync(program, 0o755);
  }
}

/** The real etcd, API server and controller manager on loopback. There is no Node, so no pod starts. `stop` deletes the folder. */
export async function startApiServer(
  apiFlags: Record<string, string> = {},
  folder = mkdtempSync(join(tmpdir(), 'garboard-api-')),
) {
  await fetchPrograms(folder);
  const children: ChildProcess[] = [];
  const file = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const processOf = (name: string) => children.findLast(({ spawnfile }) => spawnfile.endsWith(name)) as ChildProcess;
  function start(name: keyof typeof PROGRAMS, flags: Record<string, string | number>) {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    children.push(spawn(join(folder, name), args, { stdio: 'ignore' }));
  }

  const keys = await pki.createKeys();
  const ca = keys.authorities.cluster.cert;
  const user = await pki.issue(keys, API_USER, DAY_MS);
  const names = ['localhost', '127.0.0.1'];
  const own = await pki.issue(keys, { authority: 'cluster', commonName: 'api', usages: ['server'], names }, DAY_MS);
  const [port, client, peer] = [await freePort(), await freePort(), await freePort()];
  start('etcd', {
    'data-dir': join(folder, 'data'),
    'listen-client-urls': `http://127.0.0.1:${client}`,
    'advertise-client-urls': `http://127.0.0.1:${client}`,
    'listen-peer-urls': `http://127.0.0.1:${peer}`,
    'unsafe-no-fsync': 'true',
  });
  start('kube-apiserver', {
    'etcd-servers': `http://127.0.0.1:${client}`,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'client-ca-file': file('ca.crt', ca),
    'tls-cert-file': file('api.crt', own.cert),
    'tls-private-key-file': file('api.key', own.key),
    'service-account-issuer': 'https://localhost',
    'service-account-key-file': file('sa.pub', keys.serviceAccount.publicKey),
    'service-account-signing-key-file': file('sa.key', keys.serviceAccount.key),
    'service-cluster-ip-range': '10.96.0.0/24',
    ...apiFlags,
  });
  const closing = new AbortController();
  const { signal } = closing;
  setMaxListeners(0, signal);
  const tunnel = openTunnel({
    label: 'the API server',
    route: async () => ({ host: '127.0.0.1', port }),
    credentials: async () => ({ ca, cert: user.cert, key: user.key }),
    requestSeconds: 30,
    signal,
  });
  const kubeconfig = file(
    'admin.conf',
    renderKubeconfig([{ name: 'a', url: `https://127.0.0.1:${port}` }], ca, 'a', user),
  );
  // In the place of the socket that SSH forwards.
  const socketPath = join(folder, 'api.sock');
  const relay = createServer((socket) => void pipeline(socket, connect(port, '127.0.0.1'), socket).catch(() => {}));
  await once(relay.listen({ path: socketPath, signal }), 'listening');

  async function stop() {
    closing.abort();
    tunnel.close();
    await Promise.all(children.filter((child) => child.kill('SIGKILL')).map((child) => once(child, 'exit')));
    rmSync(folder, { recursive: true, force: true });
  }
  async function ready() {
    for (const deadline = performance.now() + READY_MS; ; await sleep(250)) {
      const { status, text } = await tunnel
        .send('GET', '/readyz')
        .catch((error) => ({ status: 0, text: error.message }));
      if (status === 200) return;
      if (performance.now() > deadline) throw new Error(`the API server is not ready: ${text}`);
    }
  }
  /** Kills the API server, and starts it again once `meanwhile` is done. */
  async function restart(meanwhile: () => Promise<unknown>) {
    const killed = processOf('kube-apiserver');
    if (killed.kill('SIGKILL')) await once(killed, 'exit');
    await meanwhile();
    children.push(spawn(killed.spawnfile, killed.spawnargs.slice(1), { stdio: 'ignore' }));
    await ready();
  }
  const access = {
    servers: [`https://localhost:${port}`],
    ca: join(folder, 'ca.crt'),
    cert: file('user.crt', user.cert),
    key: file('user.key', user.key),
  };
  try {
    await ready();
    start('kube-controller-manager', {
      kubeconfig,
      'secure-port': 0,
      'leader-elect': 'false',
      controllers: CONTROLLERS,
      // Concurrent tests must not make the garbage collector wait for its rate limit.
      'kube-api-qps': 500,
      'kube-api-burst': 500,
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    kube: kubeClient(tunnel),
    tunnel,
    keys,
    kubeconfig,
    socketPath,
    signal,
    access,
    port,
    processOf,
    ready,
    restart,
    stop,
  };
}
