import { expect, test } from 'vitest';
import { HEAD, load, report } from './helpers.ts';

const withIngressOn = (host: string) => `${HEAD}ingress: { group: infra }
hosts:
  - { name: cp1, ip: 192.0.2.11, roles: [control-plane, worker]${host === 'cp1' ? ', group: infra' : ''} }
  - { name: e1, ip: 192.0.2.21, roles: [etcd, worker]${host === 'e1' ? ', group: infra' : ''} }
`;

test("the API may have a component's port, unless that component runs beside it", async () => {
  expect((await load(`${withIngressOn('e1')}api: { port: 443 }`)).api.port).toBe(443);
  expect(await report(`${withIngressOn('cp1')}api: { port: 443 }`)).toMatch(/api\.port.*443.*ingress/);
});

test('a port of ingress may be denied, and one that the cluster needs may not', async () => {
  expect((await load(`${withIngressOn('e1')}firewall: { deny: [{ port: 80/tcp }] }`)).firewall.deny).toHaveLength(1);
  expect(await report(`${withIngressOn('e1')}firewall: { deny: [{ port: 10250/tcp }] }`)).toContain('firewall.deny');
});
