import { expect, test } from 'vitest';
import { inventory } from '../../../src/inventory/inventory.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { imported } from '../import/helpers.ts';
import { write } from '../site/helpers.ts';
import { SITE } from './fixtures.ts';

const site = await loadSite(write(SITE));
const listing = (openshift = false) => JSON.parse(inventory(site, { format: 'json', openshift }));

test('there is a group for each role and node group, under a name that Ansible takes', () => {
  const { _meta, all, ...groups } = listing();
  expect(groups).toEqual({
    control_plane: { hosts: ['cp1'] },
    etcd: { hosts: ['cp1'] },
    worker: { hosts: ['no', 'w2', 'w3'] },
    lb: { hosts: ['cp1'] },
    nfs: { hosts: [] },
    glusterfs: { hosts: [] },
    glusterfs_registry: { hosts: [] },
    big_disk: { hosts: ['no'] },
    group_etcd: { hosts: ['w3'] },
    idle: { hosts: [] },
    infra: { hosts: ['w2'] },
  });
  expect(all.children).toEqual(Object.keys(groups));
  expect(_meta.hostvars.no).toMatchObject({
    ansible_host: '203.0.113.21',
    ansible_user: 'ops',
    garboard_ip: '192.0.2.21',
    garboard_labels: { size: '10', type: 'big-disk' },
  });
});

test("openshift-ansible's groups come on request", () => {
  expect(listing(true)).toMatchObject({
    OSEv3: { children: ['masters', 'nodes', 'etcd', 'lb', 'nfs', 'glusterfs', 'glusterfs_registry'] },
    oo_first_master: { hosts: ['cp1'] },
    oo_nodes_to_config: { hosts: ['cp1', 'no', 'w2', 'w3'] },
    oo_etcd_hosts_to_backup: { hosts: ['cp1'] },
    oo_new_etcd_to_config: { hosts: [] },
  });
});

test.for(['ini', 'yaml', 'json'] as const)('%s holds no secret, and imports again', async (format) => {
  const text = inventory(site, { format, openshift: true });
  expect(text).not.toContain('hush');
  const { roles, hosts } = await imported('openshift', { hosts: text });
  expect(roles).toEqual({ cp1: 'control-plane etcd lb', no: 'worker', w2: 'worker', w3: 'worker' });
  expect(hosts.w2.ssh).toMatchObject({ user: '1234', port: 2222, bastion: 'me@gate:22' });
});
