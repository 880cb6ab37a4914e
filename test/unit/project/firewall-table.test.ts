import { expect, test } from 'vitest';
import { COMPONENTS } from '../../../src/components/index.ts';
import { ROLES } from '../../../src/schema/roles.ts';
import { clusterWith, controlPlane } from '../render/fixtures.ts';
import { readPage } from './samples.ts';

// Between them, these sites turn on every port.
const PORTS = [
  {},
  { driver: 'flannel' },
  { driver: 'calico' },
  { driver: 'calico', backend: 'host-gw' },
  { driver: 'cilium' },
]
  .map((network) => clusterWith({ network, api: { address: '192.0.2.100' }, etcd: { frontend: true } }))
  .flatMap((site) => COMPONENTS.flatMap(({ ports }) => ports?.(site, { ...controlPlane, roles: ROLES }) ?? []));

test.each([
  ['etcd', 'etcd-clients'],
  ['Internal', 'cluster'],
  ['Public', 'anyone'],
])("the firewall's %s ports in docs/network.md are those that the components declare", (group, clients) => {
  const rows = readPage('docs/network.md').split('\n');
  const written = rows
    .filter((row) => row.startsWith(`| ${group} |`))
    .flatMap((row) => row.match(/(TCP|UDP) \d+( to \d+)?/g) ?? []);
  const declared = PORTS.filter((port) => port.clients === clients).map(
    ({ protocol, port, lastPort }) => `${protocol.toUpperCase()} ${port}${lastPort ? ` to ${lastPort}` : ''}`,
  );
  expect(declared).not.toEqual([]);
  expect(new Set(written)).toEqual(new Set(declared));
});
