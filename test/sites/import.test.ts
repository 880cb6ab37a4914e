import { expect, test } from 'vitest';
import { nodeOf } from '../lab/checks.ts';
import { expectImportToWork } from '../lab/imported-site.ts';
import { useLab } from '../lab/lab.ts';
import { openShiftFiles } from '../lab/sources.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');

test('an openshift inventory imports, applies and passes verify', async () => {
  await expectImportToWork(lab, 'openshift', openShiftFiles(lab.ips));
});

test("its labels, its node group's edits and its lines in /etc/hosts are in place", async () => {
  const [master, node] = [await nodeOf(lab, 'cp1'), await nodeOf(lab, 'w1')];
  expect(master.metadata.labels).toMatchObject({ 'node-role.kubernetes.io/master': 'true' });
  expect(master.spec.taints).toMatchObject([{ key: 'node-role.kubernetes.io/control-plane' }]);
  expect(node.metadata.labels).toMatchObject({ 'node-role.kubernetes.io/compute': 'true', region: 'west' });
  expect(node.status.capacity.pods).toBe('66');
  expect(node.spec.podCIDR).toMatch(/^10\.244\.\d+\.0\/23$/);
  const lines = (await lab.ssh('w1', 'cat /etc/hosts')).split('\n');
  expect(lines).toContain(`${lab.ips.w1} w1`);
});
