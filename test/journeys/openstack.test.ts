import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { CORE, useLab, WORKER } from '../lab/lab.ts';
import { done, inOrder } from '../lab/progress.ts';
import { ReplayCloud } from '../support/openstack.ts';

const lab = useLab('--control-planes', '1', '--workers', '2');
// The stack's outputs name lab hosts: lab-w-2 is w2.
const cloud = new ReplayCloud((name) => ({ ip: lab.ips[name.replace(/^lab-|-/g, '')] }));
afterAll(() => {
  cloud.stop();
  vi.unstubAllEnvs();
});

function setWorkers(count: number, more = {}) {
  const pools = { cp: { count: 1, roles: CORE }, w: { count, roles: WORKER, ...more } };
  const openstack = { cloud: 'lab', stack: 'lab', image: 'a', flavor: 'f', network: 'n', subnet: 's', pools };
  lab.edit({ hosts: undefined, openstack });
}

const nodes = () => lab.kubectl('cp1', 'get nodes -o name');
const refusalsOf = async (...args: string[]) =>
  (await lab.json(4, 'openstack', ...args, '--yes')).refusals.map(({ code }) => code);

test("a stack's hosts install and pass verify", async () => {
  await cloud.start();
  const file = join(lab.directory, 'clouds.yaml');
  const auth = { auth_url: cloud.url, username: 'demo', password: '007', project_name: 'demo' };
  writeFileSync(file, stringify({ clouds: { lab: { auth } } }));
  vi.stubEnv('OS_CLIENT_CONFIG_FILE', file);
  setWorkers(2);
  await lab.exits(3, 'plan');
  await lab.succeed('openstack', 'apply', '--yes');
  await lab.apply();
  expect((await lab.json(0, 'verify')).ok).toBe(true);
  expect(await nodes()).toBe('node/lab-cp-1\nnode/lab-w-1\nnode/lab-w-2');
  await lab.expectConverged();
});

test('the machines of live hosts are neither replaced nor deleted', async () => {
  setWorkers(2, { image: 'b' });
  expect(await refusalsOf('apply')).toEqual(['live-host', 'live-host']);
  setWorkers(1);
  expect(await refusalsOf('apply')).toEqual(['remove-host']);
  expect(await refusalsOf('destroy', '--allow', 'destroy-cluster')).toEqual(['live-host']);
});

test('shrinking the pool drains the host before Heat hears of it', async () => {
  const seen = [];
  cloud.onChange = async (hosts) => seen.push([hosts, await nodes()]);
  const { stderr } = await lab.succeed('openstack', 'apply', '--yes', '--allow', 'remove-host=lab-w-2', '--verbose');
  expect(stderr).toMatch(inOrder(done('drain:lab-w-2'), /UPDATE_IN_PROGRESS/));
  expect(seen).toEqual([[['lab-cp-1', 'lab-w-1'], 'node/lab-cp-1\nnode/lab-w-1']]);
  await lab.expectConverged();
});

test('after a reset the stack is destroyed', async () => {
  cloud.onChange = () => {};
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  await lab.succeed('openstack', 'destroy', '--yes', '--allow', 'destroy-cluster');
  expect([cloud.stack.status, existsSync(join(lab.directory, 'site.stack.json'))]).toEqual(['DELETE_COMPLETE', false]);
});
