import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect as dial } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { exec } from '../../../src/system/exec.ts';
import { freePort } from '../../support/free-port.ts';
import { eventually, makeKey, outputOf, processesWith, workstation } from '../../support/sshd.ts';

const SIX = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
const at = ({ port }: { port: number }) => `127.0.0.1:${port}`;
const pin = ({ port }: { port: number }, key: string) => `[127.0.0.1]:${port} ${key}\n`;
const fingerprint = async (key: string) => (await exec('ssh-keygen', ['-lf', '-'], { input: key })).split(' ')[1];

const inOrder = (...facts: string[]) => new RegExp(facts.map((fact) => fact.replace(/[.+]/g, '\\$&')).join('.*'));

async function startListening(program: string, args: string[], socket: string) {
  const child = spawn(program, args, { stdio: 'ignore' });
  onTestFinished(() => void child.kill());
  await eventually(() => expect(existsSync(socket)).toBe(true));
}

describe('a bastion', () => {
  test.each(['ssh.bastion', 'ProxyJump'])('with MaxStartups 2 serves six hosts on one login, as %s', async (form) => {
    const { sshd, connect, configure, path } = await workstation();
    const [bastion, host] = await Promise.all([sshd(['MaxStartups 2', 'MaxSessions 0']), sshd()]);
    configure(['Host h?', 'HostName 127.0.0.1', form === 'ProxyJump' ? `ProxyJump %r@${at(bastion)}` : '']);
    // Other people's logins fill it at first.
    const others = [dial(bastion.port, '127.0.0.1'), dial(bastion.port, '127.0.0.1')];
    await Promise.all(others.map((socket) => once(socket, 'data')));

    const way = form === 'ssh.bastion' ? { bastion: `ops@${at(bastion)}` } : {};
    const hosts = SIX.map((address) => connect({ address, port: host.port, ...way }));
    const outputs = Promise.all(hosts.map((ssh) => outputOf(ssh)));
    await eventually(() => expect(bastion.count(/past MaxStartups/g)).toBeGreaterThan(0));
    for (const socket of others) socket.destroy();
    expect(await outputs).toEqual(SIX.map(() => '0'));
    expect(readFileSync(path('known_hosts'), 'utf8')).toContain(bastion.hostKey);

    // The host that opened the shared login does not take it along.
    await hosts[0].reset();
    expect([await outputOf(hosts[1]), await outputOf(hosts[0]), bastion.logins()]).toEqual(['0', '0', 1]);
    await Promise.all(hosts.map((ssh) => ssh.close()));
    await eventually(async () => expect(await processesWith(path('socket'))).toEqual([]));
  });

  test('may be a chain, and gives way to ssh.bastion and to none', async () => {
    const { sshd, connect, configure } = await workstation();
    const [outer, inner, host] = await Promise.all([sshd(), sshd(), sshd()]);
    configure(['Host h1', 'HostName 127.0.0.1', `Port ${host.port}`, `ProxyJump ${at(outer)},ssh://ops@${at(inner)}`]);
    const loginsAfter = async (bastion?: string) => {
      const ssh = connect({ address: 'h1', bastion });
      await ssh.run('true');
      await ssh.close();
      return [outer, inner, host].map((each) => each.logins());
    };
    expect(await loginsAfter()).toEqual([1, 1, 1]);
    expect(await loginsAfter(at(inner))).toEqual([1, 2, 2]);
    expect(await loginsAfter('none')).toEqual([1, 2, 3]);

    configure(['HostName 127.0.0.1', `Port ${host.port}`, 'Host a', 'ProxyJump b', 'Host b', 'ProxyJump a']);
    await expect(connect({ address: 'a' }).run('true')).rejects.toThrow('ProxyJump');
  });

  test("is offered its own keys and the site's", async () => {
    const { sshd, connect, configure, path } = await workstation();
    const [bySiteKey, byOwnKey, host] = await Promise.all([sshd(), sshd(), sshd()]);
    byOwnKey.write('authorized_keys', [await makeKey(path('own'))]);
    configure([], path('own'));
    for (const bastion of [bySiteKey, byOwnKey])
      expect(await outputOf(connect({ ...host.target, bastion: at(bastion), identityFile: path('key') }))).toBe('0');
  });

  test('is reached through a master that the user has open, which stays open', async () => {
    const { sshd, connect, configure, path } = await workstation();
    const [bastion, host] = await Promise.all([sshd(), sshd()]);
    configure(['Host jump', 'HostName 127.0.0.1', `Port ${bastion.port}`, `ControlPath ${path('own-%r-%%')}`]);
    const own = ['-F', path('config'), '-o', 'StrictHostKeyChecking=accept-new', 'jump'];
    await startListening('ssh', ['-MN', ...own], path('own-ops-%'));
    const ssh = connect({ ...host.target, bastion: 'jump' });
    expect([await outputOf(ssh), bastion.logins()]).toEqual(['0', 1]);
    await ssh.close();
    await exec('ssh', ['-O', 'check', ...own]);
  });

  test('is named when it is at fault, and the host when that is', async () => {
    const { sshd, connect, configure, path } = await workstation();
    const [bastion, closed, host] = await Promise.all([sshd(), sshd(['AllowTcpForwarding no']), sshd()]);
    const through = (way: string, port = host.port) =>
      connect({ address: '127.0.0.1', port, bastion: way }).run('true');
    await expect(through(at(bastion), await freePort())).rejects.toThrow(
      /bastion 127\.0\.0\.1 .* 127\.0\.0\.1: connect failed: Connection refused/,
    );
    await expect(through(at(closed))).rejects.toThrow('AllowTcpForwarding');
    await expect(through(`nobody@${at(bastion)}`)).rejects.toMatchObject({
      message: expect.stringMatching(/^at the bastion 127.0.0.1: nobody@127.0.0.1: Permission denied/),
      refusedLogin: false,
    });

    writeFileSync(path('known_hosts'), pin(bastion, closed.hostKey));
    await expect(through(at(bastion))).rejects.toMatchObject({
      hostKeyChanged: true,
      message: expect.stringMatching(
        inOrder('bastion 127.0.0.1', await fingerprint(closed.hostKey), await fingerprint(bastion.hostKey)),
      ),
    });
    writeFileSync(path('known_hosts'), pin(host, host.hostKey));
    configure(['StrictHostKeyChecking yes']);
    await expect(through(at(bastion))).rejects.toThrow(/^at the bastion .*Host key verification failed/);
    expect(host.logins()).toBe(0);
  });
});

test('a key and a certificate work from files and from an agent, with a host certificate', async () => {
  const { sshd, connect, configure, path } = await workstation();
  const [authority, hostKey] = await Promise.all(['ca', 'host', 'ada'].map((name) => makeKey(path(name))));
  const sign = (...args: string[]) => exec('ssh-keygen', ['-q', '-s', path('ca'), '-I', 'test', ...args]);
  await sign('-h', '-n', '127.0.0.1', path('host.pub'));
  await sign('-n', 'ops', path('ada.pub'));
  const host = await sshd([
    `HostKey ${path('host')}`,
    `HostCertificate ${path('host-cert.pub')}`,
    `TrustedUserCAKeys ${path('ca.pub')}`,
  ]);
  writeFileSync(path('known_hosts'), `@cert-authority ${pin(host, authority)}`);
  const strict = ['StrictHostKeyChecking yes', 'UpdateHostKeys no'];
  configure(strict, path('absent'));
  await expect(connect(host.target).run('true')).rejects.toMatchObject({ refusedLogin: true });
  expect(await outputOf(connect({ ...host.target, identityFile: path('ada') }))).toBe('0');

  await startListening('ssh-agent', ['-D', '-a', path('agent')], path('agent'));
  const env = { SSH_AUTH_SOCK: path('agent') };
  configure([...strict, `IdentityAgent ${path('agent')}`], path('absent'));
  for (const key of ['ada', 'key']) {
    await exec('ssh-add', ['-D'], { env });
    await exec('ssh-add', [path(key)], { env });
    rmSync(path(key));
    expect(await outputOf(connect(host.target))).toBe('0');
  }
  expect([host.logins(), host.count(/^Accepted publickey.*ED25519-CERT/gm)]).toEqual([3, 2]);
  expect(readFileSync(path('known_hosts'), 'utf8')).not.toContain(hostKey);
});

test('a configuration that is meant for tunnels or terminals does no harm', async () => {
  const { sshd, connect, configure } = await workstation();
  const host = await sshd();
  configure(['ForkAfterAuthentication yes', 'SessionType none', 'StdinNull yes', 'RequestTTY force']);
  const ssh = connect(host.target);
  expect([await outputOf(ssh), await outputOf(ssh)]).toEqual(['0', '0']);
  expect(host.count(/^Connection from/gm)).toBe(1);
});

test('a host with only its ed25519 key pinned connects, and stops at once when its keys are made anew', async () => {
  const { sshd, connect, configure, path } = await workstation();
  await makeKey(path('ecdsa'), 'ecdsa');
  const host = await sshd([`HostKey ${path('ecdsa')}`]);
  writeFileSync(path('known_hosts'), pin(host, host.hostKey));
  // The check holds even where the user has turned it off.
  configure(['StrictHostKeyChecking no']);
  const ssh = connect(host.target);
  expect(await outputOf(ssh)).toBe('0');

  // sshd reads its keys for each connection.
  const [fresh] = await Promise.all([makeKey(host.hostKeyFile), makeKey(path('ecdsa'), 'ecdsa')]);
  await ssh.reset();
  await expect(ssh.run('true')).rejects.toMatchObject({
    hostKeyChanged: true,
    message: expect.stringMatching(inOrder('127.0.0.1', await fingerprint(host.hostKey), await fingerprint(fresh))),
  });
  expect(host.count(/^Connection from/gm)).toBe(2);
});
