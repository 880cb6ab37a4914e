import { once } from 'node:events';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { availableParallelism, totalmem } from 'node:os';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { stateAfter } from '../support/inspection.ts';

const scratch = () => mkdtempSync(join(inject('scratch'), 'survey-'));

test('the survey of this machine agrees with what Node knows of it', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const found = (await stateAfter(['inspect_system'])).survey;
  expect(found).toMatchObject({ cpus: availableParallelism(), memory: totalmem() });
  expect(found?.listening).toContainEqual({ protocol: 'tcp', address: '127.0.0.1', port });
});

test('a folder that is still to be made counts for the disk that it would lie on', async () => {
  const disk = join(scratch(), 'a disk');
  mkdirSync(disk);
  const state = await stateAfter(
    ['mount', '-t', 'tmpfs', '-o', 'size=8m', 'none', disk],
    ['inspect_space', join(disk, 'lib/etcd')],
  );
  expect(state.survey?.freeSpace).toEqual({ [disk]: 8 * 2 ** 20 });
});

test('a folder is in use if it holds anything but lost+found', async () => {
  const [fresh, used] = [scratch(), scratch()];
  mkdirSync(join(fresh, 'lost+found'));
  writeFileSync(join(used, '.hidden'), '');
  const state = await stateAfter(['inspect_contents', fresh, used, join(fresh, 'missing')]);
  expect(state.survey?.usedFolders).toEqual([used]);
});

const RESOLVED = '/run/systemd/resolve/resolv.conf';

// CoreDNS would forward to itself, were it given a resolver on loopback.
test.each([
  ['nameserver 192.0.2.53\n', '', '/etc/resolv.conf', true],
  ['nameserver 127.0.0.53\noptions edns0\n', 'nameserver 192.0.2.53\n', RESOLVED, true],
  ['nameserver\t127.0.0.53\n', 'nameserver 192.0.2.53\n', RESOLVED, true],
  ['nameserver 127.0.0.53\n', '# No DNS servers known.\n', RESOLVED, false],
  ['nameserver 127.0.0.1\nnameserver ::1\n', '', '/etc/resolv.conf', false],
])('with %j, and %j from systemd-resolved, the kubelet reads %s', async (own, upstream, resolvConf, hasNameserver) => {
  const folder = scratch();
  for (const name of ['etc', 'run/systemd/resolve']) mkdirSync(join(folder, name), { recursive: true });
  writeFileSync(join(folder, 'etc/resolv.conf'), own);
  writeFileSync(join(folder, RESOLVED), upstream);
  const { facts } = await stateAfter(
    // Debian reaches awk through a link in /etc.
    'hash -p "$(realpath "$(command -v awk)")" awk',
    ...['run', 'etc'].map((name): Call => ['mount', '--no-mtab', '--bind', join(folder, name), `/${name}`]),
    ['inspect_facts'],
  );
  expect(facts).toMatchObject({ resolvConf, hasNameserver });
});
