import { expect, test } from 'vitest';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { Secret } from '../../../src/util/secret.ts';
import { expectConverges, matching } from '../../model/expectations.ts';
import { Scenario } from '../../model/scenario.ts';
import { ONE_HOST, STACKED } from '../../model/sites.ts';

/** The same cluster as its operator has it, and as someone has it who knows only a host. */
async function withSecret(layout) {
  const owner = await Scenario.installed(layout);
  const login = {
    username: 'ci',
    password: new Secret('${REGISTRY_PASSWORD}', 'hush'),
    replaceCredentials: true,
    mirrors: [],
    insecure: false,
  };
  owner.site = { ...owner.site, registries: { 'registry.example.com': login } };
  await expectConverges(owner);
  return [owner, new Scenario(owner.datacenter, siteOfRecord(owner.datacenter.machine('cp1').record.cluster))];
}

test.each([STACKED, ONE_HOST])(
  'maintenance from a record writes no file, and leaves the owner nothing to do (%#)',
  async (layout) => {
    const [owner, onCall] = await withSecret(layout);
    expect((await onCall.plan()).steps).not.toEqual([]);
    const result = await onCall.maintain(
      { hosts: Object.keys(layout), command: 'patch', reboot: true },
      { keepsInstalled: true },
    );
    expect([result.status, result.error]).toEqual(['done', undefined]);
    expect(matching(result.calls, /writeFiles|pushArtifacts|prune|restart/)).toEqual([]);
    expect(matching(result.calls, /reboot/)).toHaveLength(Object.keys(layout).length);
    expect(await owner.plan()).toMatchObject({ steps: [], refusals: [] });
  },
);

test('a host is held from a record, and released with its stopped units', async () => {
  const [owner, onCall] = await withSecret(STACKED);
  for (const work of [{ hold: true }, { release: true }])
    expect((await onCall.maintain({ hosts: ['cp2'], ...work }, { keepsInstalled: true })).status).toBe('done');
  expect(await owner.plan()).toMatchObject({ steps: [], refusals: [] });
});

test('a member that must be replaced needs the site file', async () => {
  const [, onCall] = await withSecret(STACKED);
  await onCall.maintain({ hosts: ['cp2'], hold: true }, { keepsInstalled: true });
  onCall.datacenter.tamper('cp2', { data: undefined });
  const { refusals, calls } = await onCall.maintain({ hosts: ['cp2'], release: true }, { keepsInstalled: true });
  expect([refusals, matching(calls, /removeMember/)]).toEqual([['site-file-needed'], []]);
});
