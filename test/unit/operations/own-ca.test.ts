import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { siteCommand } from '../../../src/cli/commands/backup.ts';
import { fingerprintsOf } from '../../../src/cluster/keys.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { ownAuthoritiesIn } from '../../../src/pki/origin.ts';
import { pki } from '../../../src/pki/pki.ts';
import { NOT_BOOTSTRAPPED } from '../../../src/plan/core/context.ts';
import { rotationJob } from '../../../src/run/jobs.ts';
import { siteFromRecord } from '../../../src/site/load/from-record.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { Session } from '../../model/session.ts';
import { backupOf, KEYS, RECORD, saved } from '../backup/fixtures.ts';
import { installedWith } from '../plan/settings.ts';
import { folder } from '../site/helpers.ts';

// With the name and the kind of key that garboard gives its own.
const REQUEST = 'req -x509 -days 3650 -subj /CN=kubernetes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
const FILES = { cert: join(folder, 'own.crt'), key: join(folder, 'own.key') };
execFileSync('openssl', [...REQUEST.split(' '), '-out', FILES.cert, '-keyout', FILES.key], { stdio: 'pipe' });
writeFileSync(join(folder, 'tokens.csv'), 'a,b,c\n');

const OURS = await pki.createKeys();
const OWN = await pki.createKeys({ certificateLifetime: 1, cluster: FILES });
const scenario = await installedWith(
  { cp1: 'ce' },
  {
    apiServer: { files: { 'tokens.csv': 'tokens.csv' } },
    registries: { 'r.example.com': { username: 'ada', password: 'hunter2', replaceCredentials: false } },
  },
);
const { cluster } = scenario.datacenter.machine('cp1').record;

test('a certificate tells whose CA it is', () => {
  expect([ownAuthoritiesIn(OURS), ownAuthoritiesIn(OWN)]).toEqual([[], ['cluster']]);
});

async function refusalsOfRotation(keys, { named = {}, allow = [] as string[] } = {}) {
  const site = { ...scenario.site, pki: { ...scenario.site.pki, ...named } };
  const observed = await new Observer(new Session(scenario.datacenter, 'reader'), site).observe();
  const job = rotationJob('ca');
  await job.keysAhead({ site, observed, keys, makeKeys: async () => OURS });
  const request = { site, allow: ['restart-pods', ...allow], release: RELEASE, fresh: NOT_BOOTSTRAPPED, runId: 'run' };
  return job.planner(request, observed).refusals.map((refusal) => refusal.allow);
}

const endingAt = (expires: number) => ({
  ...OWN,
  authorities: { ...OWN.authorities, cluster: { ...OWN.authorities.cluster, expires } },
});

test('rotate ca is refused while the site file does not name a CA of your own', async () => {
  const { now } = scenario.datacenter.clock;
  const own = endingAt(now + 1e9);
  expect(await refusalsOfRotation(own)).toEqual(['change-setting=pki.cluster']);
  expect(await refusalsOfRotation(own, { named: { cluster: FILES } })).toEqual([]);
  expect(await refusalsOfRotation(own, { allow: ['change-setting=pki.cluster'] })).toEqual([]);
  expect(await refusalsOfRotation(endingAt(now - 1))).toEqual([]);
  expect(await refusalsOfRotation(OURS)).toEqual([]);
});

test('the site file from a backup names what it lacks', async () => {
  const keys = { ...KEYS, authorities: OWN.authorities };
  const file = saved(
    backupOf({
      keys,
      record: { cluster: { ...cluster, versions: RECORD.cluster.versions, keys: fingerprintsOf(keys) } },
    }),
  );
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  await siteCommand(file, {});
  const text = write.mock.calls.map(([chunk]) => chunk).join('');
  write.mockRestore();
  const comments = text.match(/^#.*/gm)?.join('\n');
  for (const name of ['pki.cluster', 'openstack', 'ssh', 'artifacts', './tokens.csv', 'REGISTRY_PASSWORD'])
    expect(comments).toContain(name);
  expect(comments).not.toContain('pki.etcd');
  expect(parse(text)).toMatchObject({ name: 'prod' });
});

test("0.2.1's default for replaceCredentials does not come back as a choice", () => {
  const loginFrom = (garboard: string) => siteFromRecord({ ...cluster, garboard }).registries['r.example.com'];
  expect(loginFrom('0.2.1')).not.toHaveProperty('replaceCredentials');
  expect(loginFrom('0.3.0')).toMatchObject({ replaceCredentials: false });
});
