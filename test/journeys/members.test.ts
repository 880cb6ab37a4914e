import { afterAll, expect, test } from 'vitest';
import { startWriter } from '../lab/api.ts';
import { CORE, idsOf, WORKER } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('three');
const BOTH = [...CORE, ...WORKER];
let writer: Awaited<ReturnType<typeof startWriter>>;
afterAll(() => writer?.stop());

const memberStates = async () => (await lab.json(1, 'status')).etcd.members.map(({ state }) => state);

test('maintain takes a core host out, runs the command, and holds it until it is released', async () => {
  writer = await startWriter(lab, ['cp1', 'cp2', 'cp3', 'spare1']);
  await lab.succeed(
    'maintain',
    'cp3',
    '--yes',
    '--hold',
    '--run',
    'systemctl is-active etcd kube-apiserver > /root/seen || true',
  );
  expect(await lab.ssh('cp3', 'cat /root/seen')).toBe('inactive\ninactive');
  expect(await lab.refusalsOf('maintain', 'cp2', '--yes', '--reboot')).toEqual(['quorum']);
  await lab.succeed('maintain', 'cp3', '--release', '--yes');
  expect(writer.outages()).toBe(0);
});

test('with the first host off, the API takes writes, and no healthy member may leave', async () => {
  await lab.act('stop', 'cp1');
  await eventually(async () => expect(await memberStates()).toEqual(['unknown', 'up', 'up']));
  await writer.expectNothingLost('cp2');
  lab.setHosts({ cp1: BOTH, cp2: BOTH, spare1: BOTH });
  expect(await lab.refusalsOf('apply', '--yes', '--allow', 'remove-host')).toEqual(['quorum']);
});

test('it is replaced, and leaves before its successor joins', async () => {
  lab.setHosts({ cp2: BOTH, cp3: BOTH, spare1: BOTH });
  const ids = idsOf(await lab.apply('--allow', 'remove-host=cp1')).filter((id) =>
    /^(remove-member|add-learner)/.test(id),
  );
  expect(ids).toEqual(['remove-member:cp1', 'add-learner:spare1']);
  expect(await lab.members('spare1')).toEqual(['cp2', 'cp3', 'spare1']);
  await writer.expectNothingLost('spare1');
});
