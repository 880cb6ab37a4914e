import { expect, test } from 'vitest';
import type { HostState } from '../../../src/cluster/observed.ts';
import type { HostRecord } from '../../../src/cluster/record.ts';
import { parseHost, siteOfHost } from '../../../src/operations/from-host.ts';
import { hostWith, recordWith } from '../diagnose/fixtures.ts';

test.each([
  ['cp1', { address: 'cp1' }],
  [' cp1.example.com ', { address: 'cp1.example.com' }],
  ['ops@192.0.2.11:2222', { user: 'ops', address: '192.0.2.11', port: 2222 }],
  ['ssh://ops@cp1:2222', { user: 'ops', address: 'cp1', port: 2222 }],
  ['ada@corp.example@cp1', { user: 'ada@corp.example', address: 'cp1' }],
  ['2001:db8::22', { address: '2001:db8::22' }],
  ['[2001:db8::1]', { address: '2001:db8::1' }],
  ['ops@[2001:db8::1]:22', { user: 'ops', address: '2001:db8::1', port: 22 }],
])('--from %s', (text, target) => {
  expect(parseHost(text)).toEqual(target);
});

test.each(['', 'ops@', '@cp1', ':22', 'cp1:', 'cp1:ssh', 'cp1:0', 'cp1:65536', 'cp1 cp2', '-v', '-v@cp1', '[::1'])(
  '--from %j is a usage error',
  (text) => {
    expect(() => parseHost(text)).toThrow(expect.objectContaining({ code: 'usage', exitCode: 3 }));
  },
);

test('the host that was asked keeps the way that worked, and the others share its user and port', () => {
  const record = recordWith();
  record.hosts[0].ssh = { address: 'inside.example', user: 'former' };
  record.hosts[1].ssh = { user: 'own' };
  const shared = { user: 'ops', port: 2222, configFile: '/home/ops/config' };
  const site = siteOfHost(hostWith('cp1', record), { address: 'outside.example', ...shared });
  expect(site).toMatchObject({ name: 'prod', ssh: shared, versions: { kubernetes: '1.34.3' } });
  expect(site.hosts.map(({ ssh }) => ssh)).toEqual([{ address: 'outside.example', ...shared }, { user: 'own' }, {}]);
});

const worker: HostRecord = {
  version: 1,
  uid: 'u',
  site: 'prod',
  host: { name: 'w1', machineId: 'm', roles: ['worker'] },
};

test.each<[string, Partial<HostState>, RegExp]>([
  ['no record', { record: undefined }, /^no-record there .*no record.*--from/],
  [
    'a record from a newer release',
    { record: undefined, unreadableRecord: { kind: 'newer' } },
    /^no-record there .*Upgrade/,
  ],
  ["a worker's record", { record: worker }, /^no-record there .*worker.*prod/],
  ['a record with an invalid site', hostWith('cp1', { ...recordWith(), hosts: [] }), /^record-without-site /],
])('a host with %s is rejected', async (_, state, facts) => {
  const reading = (async () => siteOfHost({ ...hostWith('cp1'), ...state }, { address: 'there' }))();
  expect(await reading.catch(({ code, message, fix }) => `${code} ${message} ${fix}`)).toMatch(facts);
});
