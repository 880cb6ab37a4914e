import { readFileSync, writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadSite } from '../../../src/site/load/load.ts';
import { Secret } from '../../../src/util/secret.ts';
import { ASKS, NOPASSWD, outputOf, PASSWORD, processesWith, workstation } from '../../support/sshd.ts';

const secret = (value?: string) => new Secret('${OPS_PASSWORD}', value);
const payload = () => Readable.from([Buffer.from('one\n'), Buffer.from('two\n')]);
const ECHOED = { code: 0, stdout: '0\none\ntwo\n', stderr: '' };

test('a password from the site file reaches sudo as text, and nothing else', async () => {
  const { sshd, connect, path } = await workstation();
  const host = await sshd([], ['Defaults lecture=always', ASKS]);
  vi.stubEnv('OPS_PASSWORD', PASSWORD);
  onTestFinished(() => void vi.unstubAllEnvs());
  writeFileSync(
    path('site.yaml'),
    `{ apiVersion: garboard/v1, kind: Site, name: a, versions: { kubernetes: 1.34.3 },
       ssh: { sudoPassword: "\${OPS_PASSWORD}" }, hosts: [{ name: a, ip: 192.0.2.11, roles: [control-plane, etcd] }] }`,
  );
  const ssh = connect({ ...(await loadSite([path('site.yaml')])).site.ssh, ...host.target });

  expect(await ssh.run('id -u; cat', { payload: payload() })).toEqual(ECHOED);
  expect(host.tried()).toEqual([PASSWORD]);

  const channel = await ssh.open('echo "$(env | tr "\\n" " ")"; read -r _');
  expect(channel.firstLine).toContain('SUDO_USER=ops');
  expect(channel.firstLine).not.toContain(PASSWORD);
  expect(await processesWith(PASSWORD)).toEqual([]);
  const environments = (await processesWith(path('socket'))).map((id) => readFileSync(`/proc/${id}/environ`, 'utf8'));
  expect(environments.length).toBeGreaterThan(1);
  expect(environments.filter((each) => each.includes(PASSWORD))).toHaveLength(0);
  await channel.close();
});

test('a password is not sent where sudo does not ask, or has stopped asking', async () => {
  const { sshd, connect } = await workstation();
  const host = await sshd();
  const ssh = connect({ ...host.target, sudoPassword: secret(PASSWORD) });
  const echo = () => ssh.run('id -u; cat', { payload: payload() });
  expect([await echo(), host.sessions(), host.tried()]).toEqual([ECHOED, 1, []]);

  host.setSudoers('Defaults timestamp_type=global, timestamp_timeout=5', ASKS);
  expect([await echo(), await echo(), host.tried()]).toEqual([ECHOED, ECHOED, [PASSWORD]]);

  // A login script that traces shows the command, with the prompt in it.
  host.setSudoers(NOPASSWD);
  host.write('.bashrc', ['echo Welcome', 'set -x']);
  expect(await echo()).toMatchObject({ ...ECHOED, stderr: expect.stringMatching(/^\+ sudo -S.*\n$/) });
});

test.each([3, 1])('a wrong password is tried once, with passwd_tries=%i', async (tries) => {
  const { sshd, connect } = await workstation();
  const host = await sshd([], [`Defaults passwd_tries=${tries}`, ASKS]);
  const ssh = connect({ ...host.target, sudoPassword: secret('wrong') });
  const failure = () => ssh.run('true').catch(({ message }: Error) => message);
  const messages = await Promise.all([failure(), failure(), failure()]);
  await ssh.reset();
  messages.push(await failure());
  expect(messages).toEqual(Array(4).fill(expect.stringMatching(/ssh\.sudoPassword.*once/)));
  expect(host.tried()).toEqual(['wrong']);
});

test('each way in which sudo says no is named, with its fix', async () => {
  const { sshd, connect } = await workstation();
  const host = await sshd([], [ASKS]);
  const [none, unset, set] = [undefined, secret(), secret(PASSWORD)].map((sudoPassword) =>
    connect({ ...host.target, sudoPassword }),
  );
  await expect(none.run('true')).rejects.toThrow(/^sudo: a password is required .*ssh\.sudoPassword.*NOPASSWD/);
  await expect(unset.run('true')).rejects.toThrow(/^sudo: .*\$\{OPS_PASSWORD\}/);

  host.setSudoers('Defaults requiretty', ASKS);
  for (const ssh of [none, set]) await expect(ssh.open('echo')).rejects.toThrow(/^sudo: .* tty .*!requiretty/);
  expect(host.tried()).toEqual([]);

  host.setSudoers('ops ALL=(ALL) /bin/true');
  await expect(set.run('true')).rejects.toThrow(/not allowed.*\(.*root.*bash/);

  host.setSudoers(NOPASSWD);
  expect(await outputOf(unset)).toBe('0');
  host.setSudoers();
  expect(await outputOf(connect({ ...host.target, user: 'root' }))).toBe('0');
});
