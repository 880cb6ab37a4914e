import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { takeLock } from '../../../src/host/lock.ts';
import { LoginPool } from '../../../src/ssh/pool.ts';
import { freePort } from '../../support/free-port.ts';
import { eventually, outputOf, processesWith, workstation } from '../../support/sshd.ts';

const HOLDER = { runId: 'run', operator: 'ada', command: 'apply', since: 'noon' };

test('many hosts behind one bastion share a few logins and commands, and each is still reached', async () => {
  const { sshd, connect, path } = await workstation();
  const [bastion, host] = await Promise.all([sshd(), sshd()]);
  const pool = new LoginPool({ commands: 2, logins: 3 });
  const target = { ...host.target, bastion: `127.0.0.1:${bastion.port}` };
  const hosts = Array.from({ length: 8 }, () => connect(target, { pool }));
  const script = `echo + >> ${path('log')}; sleep 0.2; echo - >> ${path('log')}; id -u`;

  expect(await Promise.all(hosts.map((ssh) => outputOf(ssh, script)))).toEqual(hosts.map(() => '0'));
  let running = 0;
  const counts = readFileSync(path('log'), 'utf8')
    .match(/\S/g)
    .map((sign) => (running += sign === '+' ? 1 : -1));
  expect(Math.max(...counts)).toBeLessThanOrEqual(2);
  await eventually(() =>
    expect(host.logins() - host.count(/^(Connection closed|Read error|Received disc|Closing conn)/gm)).toBe(3),
  );

  expect(await outputOf(hosts[0])).toBe('0');
  expect([host.logins(), bastion.logins()]).toEqual([9, 1]);
  await Promise.all(hosts.map((ssh) => ssh.close()));
  await eventually(async () => expect(await processesWith(path('socket'))).toEqual([]));
});

test('a login with a lock stays, and its commands wait for no other host', async () => {
  const { sshd, connect } = await workstation();
  const host = await sshd();
  const pool = new LoginPool({ commands: 1, logins: 1 });
  const [locked, other] = [connect(host.target, { pool }), connect(host.target, { pool })];
  const lease = await takeLock(locked, HOLDER);

  const waiting = outputOf(other, 'until [[ -e /run/go ]]; do sleep 0.05; done; echo done');
  await outputOf(locked, 'touch /run/go');
  expect([await waiting, lease.isHeld()]).toEqual(['done', true]);
  await lease.release();
});

test('a login that failed is not tried again to make room', async () => {
  const { sshd, connect } = await workstation();
  const pool = new LoginPool({ commands: 1, logins: 0 });
  const dead = connect({ address: '127.0.0.1', port: await freePort() }, { pool });
  const first = await dead.run('true').catch((error) => error);
  await outputOf(connect((await sshd()).target, { pool }));
  expect(first.code).toBe('unreachable');
  await expect(dead.run('true')).rejects.toBe(first);
});

/** A connection that the pool has closed, and the means to send its next logins to a port where nothing listens. */
async function loggedOut(connectSeconds: number) {
  const { sshd, connect, configure } = await workstation();
  const [host, closed] = [await sshd(), await freePort()];
  const leadTo = (port: number) => configure([`Port ${port}`]);
  leadTo(host.port);
  const ssh = connect({ address: '127.0.0.1' }, { pool: new LoginPool({ commands: 1, logins: 0 }), connectSeconds });
  await outputOf(ssh);
  return { ssh, host, cut: () => leadTo(closed), mend: () => leadTo(host.port) };
}

test('a login that was closed to make room outlasts a short fault, as an open one would', async () => {
  const { ssh, cut, mend } = await loggedOut(30);
  cut();
  const [output] = await Promise.all([outputOf(ssh), sleep(1000).then(mend)]);
  expect(output).toBe('0');
});

test('it gives up on a host that stays away, and does not wait for it a second time', async () => {
  const { ssh, cut } = await loggedOut(2);
  cut();
  const first = await ssh.run('true').catch((error) => error);
  expect(first.message).toMatch(/Connection refused/);
  await expect(ssh.run('true')).rejects.toBe(first);
});

test('it offers a refused key only once', async () => {
  const { ssh, host } = await loggedOut(30);
  host.write('authorized_keys', []);
  await expect(ssh.run('true')).rejects.toThrow(/Permission denied/);
  await eventually(() => expect(host.count(/^Connection from/gm)).toBe(2));
});
