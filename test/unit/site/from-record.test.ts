import { expect, test } from 'vitest';
import { recordedHost, recordedSettingsOf } from '../../../src/plan/record/records.ts';
import { hostSsh } from '../../../src/schema/ssh-schema.ts';
import { omissionsOf } from '../../../src/site/load/from-record.ts';
import { load, SITE } from './helpers.ts';

test("the header of a site file from a record names just the keys of a host's ssh that are not recorded", async () => {
  const site = await load(SITE);
  const hosts = site.hosts.map((host) => recordedHost(host, host.roles));
  const header = omissionsOf({ settings: recordedSettingsOf(site), hosts, versions: site.versions }, []).join('\n');
  const lost = Object.keys(hostSsh.shape).filter((key) => !(key in hosts[0].ssh));
  expect(header.match(/(?<=ssh\.)\w+/g)).toEqual(lost);
  expect(header).toMatch(/ssh that all hosts share, apart from .*--from/);
});
