import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import type { ClusterRecord } from '../../../src/cluster/record.ts';
import { parseDuration } from '../../../src/schema/fields/duration.ts';
import { siteFromRecord, siteOfRecord } from '../../../src/site/load/from-record.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { requireSecrets } from '../../../src/site/load/require-secrets.ts';
import { withoutSecrets } from '../../../src/util/secret.ts';
import { resolveVersions } from '../../../src/versions/resolve.ts';
import { IDENTITY, RECIPIENT } from '../backup/fixtures.ts';
import { folder, load, report, SITE, write } from './helpers.ts';
import { naming, problem, transcriptOf } from './wording.ts';

/** The secret is on line 14. */
const withSecret = (secret: string): string => `${SITE}backup:
  recipients: [${RECIPIENT}]
  s3:
    endpoint: https://s3.example.com
    bucket: backups
    accessKeyId: hunter1
    secretAccessKey: ${secret}
`;

test.each([
  ['upgrade: { maxUnavailable: 3, via: [v1.33.5] }', { upgrade: { maxUnavailable: 3, via: ['1.33.5'] } }],
  ['upgrade: { maxUnavailable: 25 % }', { upgrade: { maxUnavailable: '25%' } }],
  ['pki: { certificateLifetime: 90d }', { pki: { certificateLifetime: 90 * 86_400 } }],
  ['pki: { etcd: { cert: ca.crt, key: /ca.key } }', { pki: { etcd: { cert: `${folder}/ca.crt`, key: '/ca.key' } } }],
  ['backup: {}', { backup: { schedule: 'daily', keep: 7, folder: '/var/lib/garboard/backups', recipients: [] } }],
  ['backup: { folder: /mnt//b/ }', { backup: { folder: '/mnt/b' } }],
])('reads %s', async (text, expected) => {
  expect(await load(SITE + text)).toMatchObject(expected);
});

test.each([
  'hourly',
  'Daily UTC',
  '*:0/15',
  '*:*:0/20',
  'Mon..Fri 02:30',
  'Sat,Sun *-*-1..7 4:00:00 Europe/Paris',
  '*-02~03',
])('takes the schedule %s', async (schedule) => {
  expect((await load(`${SITE}backup: { schedule: "${schedule}" }`)).backup?.schedule).toBe(schedule);
});

const REFUSED = [
  ['upgrade: { maxUnavailable: 0 }', problem('site.yaml:8:12: upgrade.maxUnavailable', '"0"', 'count', 'percentage')],
  [
    'upgrade: { maxUnavailable: 101% }',
    problem('site.yaml:8:12: upgrade.maxUnavailable', '"101%"', 'count', 'percentage'),
  ],
  ['upgrade: { via: [1.33.5, 1.33.6] }', problem('site.yaml:8:26: upgrade.via[1]', '1.33.5')],
  ['pki: { certificateLifetime: 59s }', problem('site.yaml:8:8: pki.certificateLifetime', '"59s"', 'lifetime')],
  ['pki: { certificateLifetime: 3651d }', problem('site.yaml:8:8: pki.certificateLifetime', '"3651d"', 'lifetime')],
  ['pki: { cluster: { cert: ca.crt } }', problem('site.yaml:8:8: pki.cluster.key', 'key')],
  ['backup: { schedule: "0 2 * * *" }', problem('site.yaml:8:11: backup.schedule', 'systemd', '"0 2 * * *"')],
  [
    'backup: { schedule: "daily\\nUnit=other.service" }',
    problem('site.yaml:8:11: backup.schedule', '"daily\\nUnit=other.service"', 'systemd'),
  ],
  ['backup: { keep: 0 }', problem('site.yaml:8:11: backup.keep', '"0"', 'count')],
  ['backup: { folder: backups }', problem('site.yaml:8:11: backup.folder', '"backups"', 'absolute', 'folder')],
  ['backup: { folder: /var/lib/etcd/b }', problem('site.yaml:8:11: backup.folder', 'backup', 'etcd.dataDir')],
  [
    `backup: { recipients: [${RECIPIENT.slice(0, -2)}${RECIPIENT.endsWith('qq') ? 'pp' : 'qq'}] }`,
    problem('site.yaml:8:24: backup.recipients[0]', 'age', 'key', 'checksum'),
  ],
  [`backup: { recipients: [${IDENTITY}] }`, problem('site.yaml:8:24: backup.recipients[0]', 'private', 'age', 'key')],
  [
    'backup: { s3: { endpoint: "https://a.example.com", bucket: bb, accessKeyId: a, secretAccessKey: b } }',
    problem('site.yaml:8:11: backup.s3', 'backup', 'private', 'encrypted', 'S3'),
  ],
];

test.each(REFUSED)('refuses %s', async (text, cause) => {
  const problems = await report(SITE + text);
  expect(problems).toEqual(cause);
  expect(problems.split('\n')).toHaveLength(2);
  expect(problems).not.toContain(IDENTITY);
});

test('the wording of each refusal is as reviewed', async () => {
  const transcript = await transcriptOf(REFUSED, async ([text]) => [
    text.replace(/age1\w+|AGE-SECRET-KEY-\w+/, 'KEY'),
    await report(SITE + text),
  ]);
  await expect(transcript).toMatchFileSnapshot('golden/upkeep.txt');
});

test('a duration takes days, up to its limit', () => {
  expect([parseDuration('1d'), parseDuration('2d'), parseDuration('1d12h', 1e6)]).toEqual([86_400, undefined, 129_600]);
});

test.each([
  ['${S3}', { S3: 'hunter2' }, '${S3}'],
  ['${S3:-hunter2}', {}, '${S3}'],
  ['hunter${N}', { N: '2' }, '${AWS_SECRET_ACCESS_KEY}'],
  ['hunter2', {}, '${AWS_SECRET_ACCESS_KEY}'],
])('the secret %s has its value, and never shows it', async (secret, env, reference) => {
  const loaded = await loadSite(write(withSecret(secret)), env);
  const { site } = loaded;
  requireSecrets(loaded);
  expect(site.backup?.s3?.secretAccessKey.reveal()).toBe('hunter2');
  expect(withoutSecrets(site.backup)?.s3?.secretAccessKey).toBe(reference);
  expect(JSON.stringify(site) + stringify(site) + inspect(site, { depth: null })).not.toContain('hunter');
});

test.each([
  [{}, naming('S3')],
  [{ S3: '' }, naming('empty')],
])('a secret with no value is a problem only when required', async (env, message) => {
  const loaded = await loadSite(write(withSecret('${S3}')), env);
  const problems = [
    expect.objectContaining({ file: loaded.file, line: 14, path: 'backup.s3.secretAccessKey', message }),
  ];
  expect(() => requireSecrets(loaded)).toThrow(expect.objectContaining({ problems }));
  expect(withoutSecrets(loaded.site.backup)).toEqual(
    withoutSecrets((await load(withSecret('${S3}'), { S3: 'x' })).backup),
  );
});

test.each(['upstream', 'packages'] as const)('the record gives back a site from %s', async (source) => {
  const text = `${withSecret('${S3}')}artifacts: { source: ${source} }\ncomponents: { etcd: { args: { a: "$\${B} 0644" } } }`;
  const site = await load(text);
  const { hosts, ssh: _ssh, timeouts: _timeouts, versions: pinned, ...rest } = site;
  const versions = resolveVersions({ pinned, source });
  const settings = { ...rest, backup: withoutSecrets(site.backup) };
  const record: ClusterRecord = JSON.parse(JSON.stringify({ settings, hosts, versions }));

  const parsed = siteOfRecord(record);
  const printed = await load(stringify(siteFromRecord(record)));
  for (const each of [parsed, printed])
    expect(JSON.parse(JSON.stringify(each))).toEqual(JSON.parse(JSON.stringify({ ...site, versions })));
  expect(() => requireSecrets({ site: parsed, file: 'site.yaml' })).toThrow(
    expect.objectContaining({
      problems: ['accessKeyId', 'secretAccessKey'].map((key) => expect.objectContaining({ path: `backup.s3.${key}` })),
    }),
  );
});
