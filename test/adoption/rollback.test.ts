import { expect, test } from 'vitest';
import { filesOn, readCluster, undo } from '../lab/kubeadm/cluster.ts';
import { useLab } from '../lab/lab.ts';

const lab = useLab('--cluster', 'kubeadm', '--control-planes', '1', '--workers', '0');

// Its upgrade would restart the unit, as those of the distributions do.
const PACKAGE = `mkdir -p /tmp/package/DEBIAN && cd /tmp/package
printf '%s\\n' 'Package: containerd' 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: none' > DEBIAN/control
dpkg-deb --build . /tmp/containerd.deb && dpkg --install /tmp/containerd.deb`;

test('a component that does not come up gets its predecessor back, and an undo leaves the host as it was', async () => {
  await lab.ssh('cp1', PACKAGE);
  const files = await filesOn(lab, ['cp1']);
  await readCluster(lab);
  lab.setArgs('scheduler', { 'no-such-flag': 'x' });
  const { all } = await lab.exits(1, 'apply', '--yes', '--allow', 'adopt');
  expect(all).toMatch(/static pod, and it is healthy again/);
  expect(await lab.ssh('cp1', 'ls /etc/kubernetes/manifests; apt-mark showhold')).toBe(
    'kube-scheduler.yaml\ncontainerd',
  );
  await undo(lab);
  expect(await filesOn(lab, ['cp1'])).toEqual(files);
});
