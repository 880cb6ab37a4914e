import { expect, test } from 'vitest';
import { editHost, nodeOf } from '../lab/checks.ts';
import { CORE, idsOf, useLab, WORKER } from '../lab/lab.ts';
import { create, sleeperSpec } from '../lab/pods.ts';
import { eventually } from '../lab/process.ts';

// w1 is installed over SSH, and w2 joins by script. While both are off, cp1 is the only Node left.
const WORKERS = ['w1', 'w2'];
const SKIP = WORKERS.flatMap((name) => ['--allow', `skip-host=${name}`]);

const lab = useLab('--control-planes', '1', '--workers', '2', '--kubernetes', '1.33.4');
const uids: Record<string, string> = {};

const hostOf = async (code: number, name: string) =>
  (await lab.json(code, 'status')).hosts.find((host) => host.name === name);
const agentOn = (node: string) =>
  lab.kubectl(
    'cp1',
    `get pods -l app=agent --field-selector spec.nodeName=${node} -o jsonpath={.items[*].metadata.uid}`,
  );

async function runScript() {
  const { stdout: script } = await lab.succeed('join-script', 'w2');
  await lab.ssh('w2', `echo ${btoa(script)} | base64 -d | sh`);
}

async function expectBack(name: string) {
  const { metadata, status } = await nodeOf(lab, name);
  expect([metadata.uid, status.nodeInfo.kubeletVersion]).toEqual([uids[name], expect.stringContaining('1.34.3')]);
  expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  await eventually(async () => expect(await lab.kubectl('cp1', `exec kept-${name} -- cat /data/file`)).toBe('kept'));
  await lab.kubectl('cp1', `logs kept-${name}`);
}

test('two workers with pods and data are switched off', async () => {
  lab.setHosts({ cp1: [...CORE, ...WORKER], w1: WORKER, w2: WORKER });
  editHost(lab, 'w2', { join: 'script' });
  await lab.apply();
  await runScript();
  await lab.apply();

  const labels = { app: 'agent' };
  // They tolerate their Node's absence, so Kubernetes does not evict them.
  const tolerations = [{ operator: 'Exists' }];
  const kept = WORKERS.map((nodeName) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `kept-${nodeName}` },
    spec: sleeperSpec({ nodeName, tolerations }, [{ name: 'data', emptyDir: {} }]),
  }));
  await create(lab, ...kept, {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'agent' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: sleeperSpec({ tolerations }) } },
  });
  await lab.kubectl('cp1', 'rollout status daemonset agent --timeout 3m');
  for (const name of WORKERS) {
    await eventually(() => lab.kubectl('cp1', `exec kept-${name} -- sh -c 'echo kept > /data/file; sync'`));
    uids[name] = (await nodeOf(lab, name)).metadata.uid;
    uids[`agent on ${name}`] = await agentOn(name);
  }
  await lab.act('stop', WORKERS);
  for (const name of WORKERS) await eventually(async () => expect((await hostOf(1, name)).node.ready).toBe(false));
});

test('an upgrade passes them with the waiver', async () => {
  lab.edit({ versions: { kubernetes: '1.34.3' } });
  expect(await lab.refusalsOf('apply', '--yes')).toEqual(['skip-host', 'skip-host']);
  expect(await lab.json(1, 'apply', '--yes', ...SKIP)).toMatchObject({ status: 'incomplete', unreachable: WORKERS });
  expect((await hostOf(1, 'cp1')).node).toEqual({ ready: true, cordoned: false, kubeletVersion: '1.34.3' });
});

test('so does a rotation of the CAs, and status says who is behind', async () => {
  await lab.succeed('rotate', 'ca', '--yes', '--allow', 'restart-pods', ...SKIP);
  const { hosts, notes } = await lab.json(1, 'status');
  const behind = { versions: { kubernetes: '1.33.4' }, rotations: ['ca'] };
  expect(hosts.slice(1)).toMatchObject([{ behind }, { behind }]);
  expect(notes.join('\n')).toContain('garboard join-script w2');
  expect(notes.join('\n')).not.toContain('unfinished');
});

test('one apply brings the worker with SSH up to date, as the same Node', async () => {
  await lab.act('start', WORKERS);
  await eventually(() => lab.ssh('w1', 'systemctl is-active kubelet'));
  const result = await lab.json(1, 'apply', '--yes');
  expect([result.unreachable, idsOf(result)]).toEqual([['w2'], expect.arrayContaining(['restart-pods:w1'])]);
  await expectBack('w1');
  expect(await hostOf(1, 'w1')).not.toHaveProperty('behind');
});

test('a new script does the same for the other, and then nothing is left to do', async () => {
  await runScript();
  await expectBack('w2');
  await eventually(async () =>
    expect((await lab.garboard('status', '--json')).stdout).not.toMatch(/w2 is unreachable/),
  );
  expect(idsOf(await lab.apply())).toContain('restart-pods:w2');
  for (const name of WORKERS)
    await eventually(async () => expect(await agentOn(name)).not.toContain(uids[`agent on ${name}`]));
  await lab.expectConverged();
  expect((await lab.json(0, 'status')).notes.join('\n')).not.toContain('behind');
});
