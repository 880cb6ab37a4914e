import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { build } from 'esbuild';
import { beforeAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { BUNDLING } from '../../scripts/bundling.js';
import { fetchNode } from '../../src/artifacts/nodejs/fetch.ts';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { hostCredential } from '../../src/cluster/upkeep/certificates.ts';
import { AGENT_USER, JOINING_USER, RETURNING_USER } from '../../src/cluster/users.ts';
import { agent } from '../../src/components/agent/agent.ts';
import { renderCloudConfig, renderJoinScript } from '../../src/components/agent/join-script.ts';
import { GarboardError } from '../../src/errors/error.ts';
import { jobOf, resultOf } from '../../src/host/relay-shell.ts';
import { daemonProgram } from '../../src/render/daemon.ts';
import { refusalText } from '../../src/serve/replies.ts';
import { agentRoutes, type Ending, type Joiner } from '../../src/serve/unit/agent-routes.ts';
import { RETRY_POLICY, Relay } from '../../src/serve/unit/relay.ts';
import { OWN_ARCH } from '../../src/system/arch.ts';
import { sha256Of } from '../../src/system/digest.ts';
import { exec, tryExec } from '../../src/system/exec.ts';
import { hostOf, siteOf } from '../model/sites.ts';
import { freePort } from '../support/free-port.ts';
import { ca, clientOf, keys, startService } from '../support/service.ts';
import { clusterWith, partOf, worker } from '../unit/render/fixtures.ts';

const HOST = { name: 'w1', ip: '127.0.0.1' };
const KEY = 'w1@127.0.0.1';
const NEVER = new AbortController().signal;
const FLAGS = daemonProgram(clusterWith(), worker, 'agent', {}).command.filter((word) => word.startsWith('--'));
const { content } = partOf(agent, clusterWith(), worker).inputs.find(({ path }) => path.endsWith('/agent.json'))!;
const SETTINGS = JSON.parse('text' in content ? content.text : '');

// The agent runs as on a host: the built daemon, on the Node.js of the packages source.
let built: string;
beforeAll(async () => {
  built = mkdtempSync(join(inject('scratch'), 'daemon-'));
  await build({ ...BUNDLING, entryPoints: ['src/daemon/main.ts'], outfile: join(built, 'daemon.mjs') });
  const store = openArtifactStore({ source: 'packages', lockFile: join(built, 'lock.json'), onProgress() {} });
  symlinkSync((await fetchNode(store, { source: 'packages' }, OWN_ARCH)).path, join(built, 'node'));
  await exec(join(built, 'node'), ['--version']);
}, 300_000);

async function service(
  joinHost: (joiner: Joiner) => Promise<Ending> = async () => 'joined',
  retryPolicy = RETRY_POLICY,
) {
  const relay = new Relay(retryPolicy);
  const trust = async () => ({ keys, site: siteOf([hostOf('cp1', 'ce')]) });
  const agents = agentRoutes(relay, { trust, log: () => {} }, joinHost);
  const started = await startService({ trust, agents, withCluster: () => Promise.reject(new Error('unused')) });
  const run = async (script: string, payload?: Buffer) =>
    resultOf(await relay.run(KEY, Readable.from(jobOf(script, payload && Readable.from([payload]))), NEVER));
  return { ...started, relay, run };
}

async function startAgent(port: number, { node = join(built, 'node'), ip = HOST.ip, others = [] as string[] } = {}) {
  const folder = mkdtempSync(join(inject('scratch'), 'agent-'));
  const { cert, key } = await clientOf(hostCredential(AGENT_USER, HOST));
  const settings = { ...SETTINGS, ip, services: [...others, `127.0.0.1:${port}`] };
  for (const [name, text] of Object.entries({ ca, cert, key })) {
    settings[name] = join(folder, name);
    writeFileSync(settings[name], text);
  }
  const [program, settingsFile] = [join(folder, 'daemon.mjs'), join(folder, 'agent.json')];
  copyFileSync(join(built, 'daemon.mjs'), program);
  writeFileSync(settingsFile, JSON.stringify(settings));
  const child = spawn(node, [...FLAGS, program, 'agent', settingsFile], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill());
  return { child, folder };
}

describe('the agent', () => {
  test('runs scripts side by side, and passes payloads, output and status unchanged', async () => {
    const { port, relay, run } = await service();
    await startAgent(port);
    expect(await relay.isConnected(KEY)).toBe(true);
    const payload = randomBytes(20e6);
    expect(
      await Promise.all([
        run('sha256sum', payload),
        run(String.raw`printf 'a\0b\n\n7 YQ==\n'; echo 'é oops' >&2; exit 76`),
        run('true', payload),
      ]),
    ).toEqual([
      { code: 0, stdout: `${sha256Of(payload)}  -\n`, stderr: '' },
      { code: 76, stdout: 'a\0b\n\n7 YQ==\n', stderr: 'é oops\n' },
      { code: 0, stdout: '', stderr: '' },
    ]);
  });

  test('finishes a job that stops it and deletes its certificates, and the next one gets what was waiting', async () => {
    const { port, run } = await service();
    const { child, folder } = await startAgent(port);
    const ended = once(child, 'exit');
    expect((await run(`kill ${child.pid}; rm -r ${folder}; sleep 1; echo done`)).stdout).toBe('done\n');
    await ended;
    const waiting = run('echo again');
    await startAgent(port);
    expect((await waiting).stdout).toBe('again\n');
  });

  test('finishes a job that removes the Node.js that runs it', async () => {
    const { port, run } = await service();
    const node = join(mkdtempSync(join(inject('scratch'), 'node-')), 'node');
    symlinkSync(join(built, 'node'), node);
    const { child, folder } = await startAgent(port, { node });
    const script = `kill ${child.pid}; rm -r ${folder} ${node} ${node}.unpacked; sleep 1; echo done`;
    expect(await run(script)).toEqual({ code: 0, stdout: 'done\n', stderr: '' });
  });

  test.each(['daemon.mjs', 'agent.json'])('still takes the jobs that would repair its %s', async (file) => {
    const { port, relay, run } = await service();
    const { folder } = await startAgent(port);
    expect(await relay.isConnected(KEY)).toBe(true);
    rmSync(join(folder, file));
    expect((await run('echo here')).stdout).toBe('here\n');
  });

  test('waits for a quiet job, and reports a signal and the end of long errors', async () => {
    const { port, relay, run } = await service(undefined, { ...RETRY_POLICY, claimMs: 4000 });
    await startAgent(port);
    expect(await relay.isConnected(KEY)).toBe(true);
    const { code, stderr } = await run('sleep 6; seq 100000 >&2; kill -TERM $$');
    expect([code, stderr.length, stderr.slice(-7)]).toEqual([143, 16_000, '100000\n']);
  });

  test('lets a job see the end of a payload that breaks off', async () => {
    const { port, relay } = await service();
    const { folder } = await startAgent(port);
    async function* broken() {
      yield Buffer.from('half');
      await vi.waitFor(() => expect(readFileSync(join(folder, 'got'), 'utf8')).toBe('half'), 10_000);
      throw new Error('broken');
    }
    const job = Readable.from(jobOf(`cat > ${folder}/got; echo ended`, broken()));
    expect(resultOf(await relay.run(KEY, job, NEVER)).stdout).toBe('ended\n');
  });

  test('calls from its own address, past a service that is down, and takes up a new certificate', async () => {
    const { port, relay } = await service();
    const host = { ...HOST, ip: '127.0.0.2' };
    const { child, folder } = await startAgent(port, { ip: host.ip, others: [`127.0.0.1:${await freePort()}`] });
    let journal = '';
    child.stdout.on('data', (text) => (journal += text));
    await vi.waitFor(() => expect(journal).toMatch(/(?=.*ECONNREFUSED)(?=.*127\.0\.0\.2.*code: forbidden)/s), 10_000);
    const { cert, key } = await clientOf(hostCredential(AGENT_USER, host));
    writeFileSync(join(folder, 'cert'), cert);
    writeFileSync(join(folder, 'key'), key);
    expect(resultOf(await relay.run('w1@127.0.0.2', Readable.from(jobOf('echo in')), NEVER)).stdout).toBe('in\n');
    expect(journal.match(/ECONNREFUSED/g)).toHaveLength(1);
  });

  test('trusts the cluster CA when that is an intermediate one, and no other CA', async () => {
    const cwd = mkdtempSync(join(inject('scratch'), 'chain-'));
    for (const [name, issuer] of [['root'], ['middle', 'root'], ['leaf', 'middle']]) {
      const own = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}`;
      const signed = issuer ? ` -CA ${issuer} -CAkey ${issuer}.key` : '';
      await exec('openssl', `req -x509 ${own} -addext subjectAltName=IP:127.0.0.1${signed}`.split(' '), { cwd });
    }
    const [cert, key] = ['leaf', 'leaf.key'].map((name) => readFileSync(join(cwd, name)));
    const server = createServer({ cert, key }, (_request, response) => response.end('say trusted\n'));
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { child, folder } = await startAgent((server.address() as AddressInfo).port);
    expect(String(await once(child.stdout, 'data'))).toMatch(/certificate/);
    copyFileSync(join(cwd, 'middle'), join(folder, 'ca'));
    expect(String(await once(child.stdout, 'data'))).toMatch(/: trusted\n/);
  });

  test('connects again after the service has hung up', async () => {
    const { port, relay, run } = await service();
    await startAgent(port);
    expect(await relay.isConnected(KEY)).toBe(true);
    // The relay keeps only the newest few connections of a host.
    const others = Array.from({ length: 4 }, () => relay.connect(KEY, { owner: 'none', offer() {}, hangUp() {} }));
    for (const close of others) close();
    expect((await run('echo back')).stdout).toBe('back\n');
  });

  test('runs a job once, though it was offered on two connections', async () => {
    const { port, run } = await service();
    const file = join(mkdtempSync(join(inject('scratch'), 'once-')), 'count');
    const running = run(`echo ran >> ${file}; sleep 2`);
    await Promise.all([startAgent(port), startAgent(port), running]);
    expect(readFileSync(file, 'utf8')).toBe('ran\n');
  });

  test('that is absent, or dies in a job, is unreachable', async () => {
    const absent = await service(undefined, { claimMs: 100, returnMs: 100 });
    expect(await absent.relay.isConnected(KEY)).toBe(false);
    await expect(absent.run('true')).rejects.toMatchObject({ code: 'unreachable' });
    const { port, run } = await service();
    await startAgent(port);
    await expect(run('kill -KILL $PPID')).rejects.toMatchObject({ code: 'unreachable' });
  });

  test.each([
    ["a script's certificate", hostCredential(JOINING_USER, HOST), 'forbidden'],
    ["a returning host's script", hostCredential(RETURNING_USER, HOST), 'forbidden'],
    ['a certificate for another address', hostCredential(AGENT_USER, { ...HOST, ip: '192.0.2.21' }), 'forbidden'],
    ["a kubelet's certificate", { commonName: 'system:node:w1', names: [HOST.ip] }, 'unauthenticated'],
  ])('cannot be played with %s', async (_what, spec, code) => {
    expect((await (await service()).ask('/agent/jobs', await clientOf(spec))).text).toMatch(
      new RegExp(`^say .*\\nsay +code: ${code}\\nend 3\\n$`),
    );
  });

  test("cannot take another host's job, even with its ticket", async () => {
    const { relay, ask, run } = await service();
    let ticket = '';
    relay.connect(KEY, { owner: `${AGENT_USER}w1 127.0.0.1`, offer: (given) => (ticket = given), hangUp() {} });
    const running = run('echo secret').catch((error: unknown) => error);
    const as = async (name: string) => clientOf(hostCredential(AGENT_USER, { ...HOST, name }));
    expect(await ask(`/agent/jobs/${ticket}`, await as('w2'))).toMatchObject({ status: 404, text: '' });
    expect((await ask(`/agent/jobs/${ticket}`, await as('w1'))).text).toContain('echo secret');
    await ask(`/agent/jobs/${ticket}`, { ...(await as('w1')), method: 'PUT', body: 'nonsense' });
    expect(await running).toMatchObject({ code: 'unreachable', message: expect.not.stringContaining('in time') });
  });
});

describe('a join script', () => {
  async function scriptFor(ports: number[], lifetimeMs?: number, user = JOINING_USER) {
    const credential = await clientOf(hostCredential(user, HOST), lifetimeMs);
    const script = renderJoinScript({ site: 'prod', host: HOST, controlPlane: [HOST], ca, credential });
    return script.replace('127.0.0.1:9000', `'${ports.map((port) => `127.0.0.1:${port}`).join(' ')}'`);
  }

  test('passes shellcheck', async () => {
    const input = await scriptFor([1]);
    expect(await tryExec('shellcheck', ['--norc', '-'], { input })).toEqual({ code: 0, stdout: '', stderr: '' });
  });

  test.each(['sh', 'bash'])('piped to %s, tries each address, and runs what it is sent', async (shell) => {
    const busy = await service(async () => 'later');
    const ready = await service(async ({ shell: host, say, name, isKnown }) => {
      say(`${name} ${isKnown}\n${(await host.run('echo job 1; echo end 1')).stdout}`);
      return 'joined';
    });
    const { code, stderr } = await tryExec(shell, [], { input: await scriptFor([busy.port, ready.port]) });
    expect({ code, said: stderr.trim().split('\n').slice(2) }).toEqual({
      code: 0,
      said: ['w1 false', 'job 1', 'end 1'],
    });
  });

  test.each([
    [JOINING_USER, false],
    [RETURNING_USER, true],
  ])('with a certificate of %s is taken for a returning host: %s', async (user, expected) => {
    const { port } = await service(async ({ shell, say, isKnown, isReturning }) => {
      say(`${isKnown} ${isReturning} ${(await shell.run('echo ran')).stdout}`);
      return 'joined';
    });
    const { stderr } = await tryExec('sh', [], { input: await scriptFor([port], undefined, user) });
    expect(stderr).toContain(`false ${expected} ran`);
  });

  test('stops at a refusal, and once it has expired', async () => {
    let joins = 0;
    const { port } = await service(async () => (++joins ? 'refused' : 'joined'));
    expect(await tryExec('sh', [], { input: await scriptFor([port, port]) })).toMatchObject({ code: 1 });
    const { code, stderr } = await tryExec('sh', [], { input: await scriptFor([port], -5000) });
    expect({ code, joins }).toEqual({ code: 1, joins: 1 });
    expect(stderr).toMatch(/expired.* \d{4}-\d\d-\d\dT.*\n {2}code: unauthenticated\n/);
  });

  test('prints the code of an error, and of a refusal, on the host', async () => {
    const failing = await service(() => Promise.reject(new GarboardError('timeout', 'slow', { evidence: 'a log' })));
    const refusing = await service(async ({ say }) => {
      say(refusalText({ code: 'remove-host', message: 'no', fix: 'Wait.' }));
      return 'refused';
    });
    const stderrWith = async ({ port }: { port: number }) =>
      (await tryExec('sh', [], { input: await scriptFor([port]) })).stderr;
    expect(await stderrWith(failing)).toContain('\nslow.\na log\n  code: timeout\n');
    expect(await stderrWith(refusing)).toContain('\nno. Wait.\n  code: remove-host\n');
  });

  test('that is cut short anywhere does nothing', async () => {
    const script = await scriptFor([(await service()).port]);
    const last = script.lastIndexOf('}');
    for (let end = last; end > 0; end -= 53) {
      // With -x, the shell prints every command that it runs.
      const { stderr } = await tryExec('sh', ['-x'], { input: script.slice(0, end) });
      expect(stderr, `cut at ${end}`).not.toMatch(/^\+/m);
    }
  });

  test('arrives whole through cloud-init, and fits what clouds allow for user data', async () => {
    const script = await scriptFor([1]);
    const userData = renderCloudConfig(script);
    expect(parse(userData, { version: '1.1' }).write_files).toMatchObject([{ content: script, permissions: '0600' }]);
    expect(userData).toMatch(/^#cloud-config\n/);
    expect(userData.length).toBeLessThan(16_000);
  });
});
