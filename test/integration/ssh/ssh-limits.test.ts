import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { takeLock } from '../../../src/host/lock.ts';
import type { SshConnection } from '../../../src/ssh/connection.ts';
import { openTunnel } from '../../../src/ssh/tunnel.ts';
import { exec } from '../../../src/system/exec.ts';
import { Secret } from '../../../src/util/secret.ts';
import { freePort } from '../../support/free-port.ts';
import { ASKS, eventually, NOPASSWD, outputOf, PASSWORD, processesWith, workstation } from '../../support/sshd.ts';

const EIGHT = [0, 1, 2, 3, 4, 5, 6, 7];
const holder = (runId: string) => ({ runId, operator: 'ada', command: 'apply', since: 'noon' });
let pem: string;

beforeAll(async () => {
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout - -out -';
  pem = await exec('openssl', request.split(' '));
});

function tunnelTo(ssh: SshConnection, ip: string, port: number) {
  const tunnel = openTunnel({
    label: 'etcd',
    route: () => ssh.forward(ip, port),
    credentials: async () => ({ ca: pem, cert: pem, key: pem }),
    requestSeconds: 30,
    signal: new AbortController().signal,
  });
  onTestFinished(() => tunnel.close());
  return tunnel;
}

/** A server that wants a client certificate, and answers with what it was sent. */
async function echoThrough(ssh: SshConnection, ip: string) {
  const seen: string[] = [];
  const server = createServer({ ca: pem, cert: pem, key: pem, requestCert: true }, (request, response) => {
    seen.push(request.url ?? '');
    if (request.url === '/hang-up') request.socket.destroy();
    else request.pipe(response);
  });
  await once(server.listen(0, ip), 'listening');
  onTestFinished(() => void server.close());
  return { seen, tunnel: tunnelTo(ssh, ip, (server.address() as AddressInfo).port) };
}

async function expectEchoes(ssh: SshConnection, ip: string) {
  const { seen, tunnel } = await echoThrough(ssh, ip);
  const bodies = EIGHT.map((n) => ({ n, filler: 'x'.repeat(n * 20_000) }));
  const replies = await Promise.all(bodies.map((body) => tunnel.send('POST', `/${body.n}`, body)));
  expect(replies.map(({ text }) => JSON.parse(text))).toEqual(bodies);
  expect(seen.toSorted()).toEqual(EIGHT.map((n) => `/${n}`));
}

/** Each notes that it ran, and digests a payload that is larger than a pipe. */
async function expectCommandsRunOnce(ssh: SshConnection) {
  await Promise.all(
    EIGHT.map(async (n) => {
      const chunks = EIGHT.map(() => randomBytes(50_000));
      const { stdout } = await ssh.run(`echo ${n} >> /run/ran; sha256sum`, { payload: Readable.from(chunks) });
      expect(stdout).toContain(createHash('sha256').update(Buffer.concat(chunks)).digest('hex'));
    }),
  );
  expect(await outputOf(ssh, 'sort /run/ran')).toBe(EIGHT.join('\n'));
}

test.each([
  { config: [], logins: 1, sessions: 10 },
  { config: ['AllowTcpForwarding no'], logins: 2, sessions: 14 },
  { config: ['MaxSessions 1'], logins: 3, sessions: 10 },
  { config: ['MaxSessions 3'], logins: 3, sessions: 10 },
  { config: ['MaxSessions 1', 'DisableForwarding yes', 'MaxStartups 2'], asks: true, logins: 7, sessions: 15 },
])('the lock, commands and tunnels work together with $config', async ({ config, asks, logins, sessions }) => {
  const { sshd, connect, path } = await workstation();
  const host = await sshd(config, [asks ? ASKS : NOPASSWD]);
  const ssh = connect({ ...host.target, sudoPassword: new Secret('${OPS_PASSWORD}', PASSWORD) });
  const lease = await takeLock(ssh, holder('first'));
  if ('heldBy' in lease) throw new Error('the lock was not free');
  await Promise.all([expectCommandsRunOnce(ssh), expectEchoes(ssh, '127.0.0.1'), expectEchoes(ssh, '::1')]);
  expect(lease.isHeld()).toBe(true);
  expect(host.logins()).toBeLessThanOrEqual(logins);
  // The lock and nine commands, then four relays and the session in which sudo first says no.
  expect(host.sessions()).toBeLessThanOrEqual(sessions);

  await lease.release();
  expect(await outputOf(ssh, 'flock --nonblock /run/garboard/lock echo free')).toBe('free');
  await ssh.close();
  await eventually(async () => expect(await processesWith(path('socket'))).toEqual([]));
});

test('a relay tells of a server that is down, outlasts a closed connection, and repeats no request', async () => {
  const { sshd, connect } = await workstation();
  const host = await sshd(['AllowTcpForwarding no', 'MaxSessions 1']);
  const ssh = connect(host.target);
  await expect(tunnelTo(ssh, '127.0.0.1', await freePort()).send('GET', '/')).rejects.toMatchObject({
    code: 'no-answer',
    message: expect.stringMatching(/^etcd: .*closed.*relay/),
  });
  const { seen, tunnel } = await echoThrough(ssh, '127.0.0.1');
  await expect(tunnel.send('POST', '/hang-up')).rejects.toMatchObject({ code: 'no-answer' });
  expect(await tunnel.send('POST', '/again', {})).toEqual({ status: 200, text: '{}' });
  expect([seen, host.logins()]).toEqual([['/hang-up', '/again'], 1]);
  tunnel.close();
  await eventually(() => expect(host.count(/^Close session/gm)).toBe(3));
});

test('a request that was sent is not repeated when another port turns out to be forbidden', async () => {
  const { sshd, connect } = await workstation();
  const server = createServer({ cert: pem, key: pem });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  const ssh = connect((await sshd([`PermitOpen 127.0.0.1:${port}`])).target);
  const reply = tunnelTo(ssh, '127.0.0.1', port).send('POST', '/');
  const [request] = await once(server, 'request');
  server.on('request', (_, response) => response.end('a second time'));

  const { tunnel } = await echoThrough(ssh, '127.0.0.1');
  expect(await tunnel.send('POST', '/', {})).toMatchObject({ status: 200 });
  request.socket.destroy();
  await expect(reply).rejects.toMatchObject({ code: 'no-answer' });
});

test('a script is not run again when it fails as sudo or ssh would', async () => {
  const { sshd, connect } = await workstation();
  const ssh = connect({ ...(await sshd()).target, sudoPassword: new Secret('${OPS_PASSWORD}', PASSWORD) });
  const failing = (words: string, code: number) => ssh.run(`echo ran >> /run/ran; echo '${words}' >&2; exit ${code}`);
  expect(await failing('sudo: a password is required', 1)).toMatchObject({ code: 1 });
  const refusal = 'mux_client_request_session: session request failed: Session open refused by peer';
  await expect(failing(refusal, 255)).rejects.toMatchObject({ code: 'unreachable' });

  const sink = new PassThrough();
  const [bytes] = await Promise.all([buffer(sink), ssh.run('cat /run/ran; head -c 900000 /dev/zero', { sink })]);
  expect(bytes.equals(Buffer.concat([Buffer.from('ran\nran\n'), Buffer.alloc(900_000)]))).toBe(true);
});

test('after an interrupt a last command runs, though the interrupted one still holds the only session', async () => {
  const { sshd, connect, path } = await workstation();
  const interrupt = new AbortController();
  const ssh = connect((await sshd(['MaxSessions 1'])).target, { signal: interrupt.signal });
  const running = ssh.run(`touch ${path('started')}; sleep 600`);
  await eventually(() => expect(existsSync(path('started'))).toBe(true));
  interrupt.abort(new Error('interrupted'));
  await expect(running).rejects.toThrow('interrupted');
  await expect(ssh.run('true')).rejects.toThrow('interrupted');
  expect(await ssh.run('echo last', { evenIfInterrupted: true })).toMatchObject({ stdout: 'last\n' });
});

test('a bounded command times out, and an sshd that allows no session is named', async () => {
  const { sshd, connect } = await workstation();
  const [host, closed] = await Promise.all([sshd(), sshd(['MaxSessions 0'])]);
  const hung = connect(host.target, { boundedSeconds: 0.2 }).run('sleep 600', { bounded: true });
  await expect(hung).rejects.toThrow(/127\.0\.0\.1 timed out .*0\.2 s/);
  await expect(connect(closed.target).run('true')).rejects.toThrow('MaxSessions');
  expect(closed.logins()).toBe(1);
});

test('no ssh outlives a garboard that is killed in the middle of commands', async () => {
  const { sshd, path } = await workstation();
  const [bastion, host] = await Promise.all([sshd(), sshd(['MaxSessions 1'])]);
  const target = { ...host.target, configFile: path('config'), bastion: `127.0.0.1:${bastion.port}` };
  const options = { socketPrefix: path('socket'), connectSeconds: 30, boundedSeconds: 30 };
  const contents = `
    import { SshConnection } from './connection.ts';
    import { LoginPool } from './pool.ts';
    const ssh = new SshConnection(${JSON.stringify(target)}, { ...${JSON.stringify(options)}, signal: new AbortController().signal, pool: new LoginPool() });
    ssh.open('echo; sleep 600').then(() => ssh.run('echo running > ${path('state')}; sleep 600'));`;
  const resolveDir = fileURLToPath(new URL('../../../src/ssh', import.meta.url));
  await build({ stdin: { contents, resolveDir }, outfile: path('holder.cjs'), bundle: true, platform: 'node' });
  const garboard = spawn(process.execPath, [path('holder.cjs')], { stdio: 'inherit' });
  onTestFinished(() => void garboard.kill());
  await eventually(() => expect(readFileSync(path('state'), 'utf8')).toBe('running\n'));
  expect(await processesWith(path('socket'))).not.toEqual([]);
  garboard.kill('SIGKILL');
  await eventually(async () => expect(await processesWith(path('socket'))).toEqual([]));
});
