import { createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PEER_PORT } from '../../../src/components/index.ts';
import { newShared, sshHost } from '../../../src/host/ssh-host.ts';
import { hostOf, siteOf } from '../../model/sites.ts';
import { eventually, outputOf, workstation } from '../../support/sshd.ts';

const PATH = '/opt/garboard/tool/1.0.0/tool';
const HOLDER = { runId: 'run', operator: 'ada', command: 'apply', since: 'noon' };
const site = siteOf([hostOf('cp1', 'cew')]);

test('a host takes a binary from a peer, and from the operator if the peer has other bytes', async () => {
  const { sshd, connect, path } = await workstation();
  const bytes = randomBytes(3_000_000);
  writeFileSync(path('tool'), bytes);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  const list = [
    { file: { path: PATH, mode: 0o755, recipe: 'r' }, artifact: { path: path('tool'), size: bytes.length, sha256 } },
  ];
  const shared = newShared();
  const hosts = await Promise.all(
    [1, 2, 3, 4, 5, 6].map(async (number) => {
      const ssh = connect((await sshd()).target);
      // Each sshd has mounts of its own.
      await outputOf(ssh, 'mount -t tmpfs none /opt; mount -t tmpfs none /var/lib');
      const host = sshHost({ name: `w${number}`, ip: `127.74.54.${number}` }, ssh, site, 1, shared);
      await outputOf(ssh, 'mkdir /var/lib/garboard');
      await host.lock(HOLDER);
      return { ssh, host };
    }),
  );
  async function push({ host, ssh }) {
    let sent = 0;
    await host.pushArtifacts(list, [], (total) => (sent = total));
    expect(await outputOf(ssh, `sha256sum < ${PATH}`)).toBe(`${sha256}  -`);
    return sent;
  }

  expect(await Promise.all(hosts.slice(0, 4).map(push))).toEqual([3e6, 3e6, 3e6, 3e6]);
  expect(await push(hosts[4])).toBe(0);
  for (const { ssh } of hosts.slice(0, 4)) await outputOf(ssh, `head -c 3000000 /dev/zero > ${PATH}`);
  expect(await push(hosts[5])).toBe(3e6);

  const ask = async (ip: string) =>
    hosts[5].ssh.run(`exec 3<> /dev/tcp/${ip}/${PEER_PORT} || exit 1; echo guess ${PATH} >&3; cat <&3`);
  const answers = () => Promise.all([1, 2, 3, 4].map((number) => ask(`127.74.54.${number}`)));
  expect((await answers()).filter(({ code }) => code === 0).map(({ stdout }) => stdout)).toEqual(['', '']);
  await Promise.all(hosts.slice(0, 4).map(({ ssh }) => ssh.close()));
  await eventually(async () => expect((await answers()).map(({ code }) => code)).toEqual([1, 1, 1, 1]));
});
