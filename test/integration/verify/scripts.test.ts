import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { judgeClient } from '../../../src/operations/verify/checks/judge-client.ts';
import { freePort } from '../../support/free-port.ts';
import { runInBusybox, startServer, unpackBusybox } from './busybox.ts';

beforeAll(unpackBusybox);

const at = (port: number) => `127.0.0.1:${port}`;

async function listen(onConnection: (socket: Socket) => void) {
  const port = await freePort();
  const server = createServer((socket) => onConnection(socket.on('error', () => {})));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return port;
}

/** Passes on only the first kilobyte in one direction, as a path does whose MTU is too small. */
const narrowPath = (port: number, way: 'up' | 'down') =>
  listen((client) => {
    const server = connect(port, '127.0.0.1').on('error', () => {});
    const [from, to] = way === 'up' ? [client, server] : [server, client];
    let size = 0;
    from.on('data', (chunk) => {
      to.write(chunk.subarray(0, Math.max(0, 1000 - size)));
      size += chunk.length;
    });
    from.on('end', () => size < 1000 && to.end());
    to.pipe(from);
  });

/** Runs one client for all, and returns each target's checks by kind. */
async function ask(seconds: number, ports: [ordinary: number, denied: number][]) {
  const args = ports.flatMap(([ordinary, denied]) => [at(ordinary), 'large', at(denied)]);
  const { output, folder } = await runInBusybox('client.sh', [String(seconds), ...args]);
  expect(readFileSync(join(folder, 'results'), 'utf8')).toBe(output);
  const targets = ports.map(([port], index) => ({
    path: { from: 'w2', kind: 'pod', to: String(index) } as const,
    address: '127.0.0.1',
    port,
    server: 'w1',
    triesLarge: true,
    triesDenied: true,
  }));
  const checks = judgeClient(targets, output, 'absent');
  return ports.map((_, index) =>
    Object.fromEntries(
      checks.filter(({ to }) => to === String(index)).map(({ kind, ok, detail }) => [kind, [ok, detail]]),
    ),
  );
}
const saying = (ok: boolean, pattern: RegExp) => [ok, expect.stringMatching(pattern)];

test('one client tells apart every way in which a path works or fails', async () => {
  const { port, deniedPort } = await startServer('w1');
  const [silent, closed] = [await listen((socket) => socket.resume()), await freePort()];
  const [well, open, refusing, down, lost, noUpload, noDownload] = await ask(1, [
    [port, silent],
    [port, deniedPort],
    [port, closed],
    [closed, silent],
    [silent, silent],
    [await narrowPath(port, 'up'), silent],
    [await narrowPath(port, 'down'), silent],
  ]);
  const untried = saying(false, /could not be tested/);
  expect(well).toEqual({
    pod: [true, 'probe on w1'],
    'large-packets': saying(true, /64 KB/),
    denied: [true, 'dropped'],
  });
  expect(open.denied).toEqual(saying(false, /answered/));
  expect(refusing.denied).toEqual(saying(false, /refused/));
  expect(down).toEqual({ pod: saying(false, /refused/), 'large-packets': untried, denied: untried });
  expect(lost).toEqual({ pod: [false, 'no response'], 'large-packets': untried, denied: untried });
  expect(noUpload).toMatchObject({
    pod: well.pod,
    'large-packets': saying(false, /but sending 64 KB timed out: .*MTU/),
  });
  expect(noDownload).toMatchObject({
    pod: well.pod,
    'large-packets': saying(false, /but receiving 64 KB timed out: .*MTU/),
  });
});

test('a client tries again until its path works', async () => {
  const { port } = await startServer('w1');
  let connections = 0;
  const late = await listen((client) => {
    if (++connections < 3) client.destroy();
    else client.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(client);
  });
  const [checks] = await ask(120, [[late, await freePort()]]);
  expect(checks).toMatchObject({ pod: [true, 'probe on w1'], 'large-packets': saying(true, /64 KB/) });
});
