import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { fingerprintsOf } from '../../../src/cluster/keys.ts';
import type { Host } from '../../../src/host/host.ts';
import type { World } from '../../../src/observe/world.ts';
import { issueKubeconfig, type KubeconfigOptions } from '../../../src/operations/kubeconfig.ts';
import { pki } from '../../../src/pki/pki.ts';
import { siteOfRecord } from '../../../src/site/load/from-record.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { hostWith, recordWith } from '../diagnose/fixtures.ts';
import { worldOf } from './world.ts';

const KEYS = await pki.createKeys();
const RECORD = { ...recordWith(), keys: fingerprintsOf(KEYS) };
const SITE = siteOfRecord(RECORD);
const HOUR_MS = 3_600_000;

/** cp1 is unreachable, and only cp3 has an API server that is ready. */
function degraded(keys = KEYS, updateCredentials: Host['updateCredentials'] = async () => {}): World {
  const [cp2, cp3] = ['cp2', 'cp3'].map((name) => hostWith(name, RECORD));
  cp3.units['kube-apiserver'] = { active: true, enabled: true, healthy: true };
  return worldOf({ cp2: { state: cp2, keys }, cp3: { state: cp3, keys } }, { updateCredentials });
}

async function issued(options: KubeconfigOptions, site = SITE) {
  const config = parse((await issueKubeconfig(degraded(), site, options)).text);
  const cert = new X509Certificate(atob(config.users[0].user['client-certificate-data']));
  return { config, cert, subject: cert.toLegacyObject().subject, life: Date.parse(cert.validTo) - Date.now() };
}

test.each([
  [{}, { CN: expect.stringContaining('admin'), O: 'garboard:cluster-admins' }, 365 * DAY_MS],
  [{ ttl: 1800 }, { CN: expect.stringContaining('admin'), O: 'garboard:cluster-admins' }, HOUR_MS / 2],
  [{ user: 'ada' }, { CN: 'ada' }, 8 * HOUR_MS],
  [
    { user: 'zoë@example.com', groups: ['dev', 'ops', 'dev'], ttl: 3600 },
    { CN: 'zoë@example.com', O: ['dev', 'ops'] },
    HOUR_MS,
  ],
  [{ user: 'ada,O=ops', groups: ['"dev"+O=ops'] }, { CN: 'ada,O=ops', O: '"dev"+O=ops' }, 8 * HOUR_MS],
])('%j gives that subject and no other, for that long', async (options, wanted, lifetime) => {
  const { cert, subject, life } = await issued(options);
  expect({ ...subject }).toEqual(wanted);
  expect(life).toBeCloseTo(lifetime, -5);
  expect(cert.verify(new X509Certificate(KEYS.authorities.cluster.cert).publicKey)).toBe(true);
  expect(cert.keyUsage).toEqual(['1.3.6.1.5.5.7.3.2']);
});

test('the current context is an API server that is ready, unless the site has one address for all', async () => {
  const { config } = await issued({});
  expect(config['current-context']).toBe('prod-cp3');
  expect(config.contexts).toHaveLength(3);
  const behindOne = await issued({}, { ...SITE, api: { ...SITE.api, address: 'api.example.com' } });
  expect(behindOne.config.clusters).toMatchObject([{ cluster: { server: 'https://api.example.com:6443' } }]);
});

test.each<KubeconfigOptions>([
  { groups: ['dev'] },
  { user: '' },
  { user: 'ada ' },
  { user: 'ada', groups: ['de\u200bv'] },
  { user: 'ada', groups: ['system:masters'] },
  { user: 'system:node:w1' },
  { user: 'ada', ttl: 0 },
  { user: 'ada', ttl: Number.NaN },
])('%j is invalid, whatever the hosts say', async (options) => {
  await expect(issueKubeconfig(worldOf({}), SITE, options)).rejects.toMatchObject({
    code: 'invalid-credential',
    exitCode: 3,
  });
});

test('keys that the record does not name sign nothing', async () => {
  await expect(issueKubeconfig(degraded({ ...KEYS, uid: 'other' }), SITE, {})).rejects.toMatchObject({
    code: 'keys-lost',
  });
});

test('each reachable host records it, without the secret, and one is enough', async () => {
  const lines: string[] = [];
  const world = degraded(KEYS, async (add) => {
    if (lines.push(...add) === 1) throw new Error('no space left');
  });
  const config = parse((await issueKubeconfig(world, SITE, { user: 'ada', groups: ['dev', 'ops'] })).text);
  const cert = new X509Certificate(atob(config.users[0].user['client-certificate-data']));
  expect(lines).toEqual([lines[0], lines[0]]);
  expect(JSON.parse(lines[0])).toEqual({
    id: expect.any(String),
    operator: expect.stringContaining('@'),
    command: 'kubeconfig',
    garboard: expect.any(String),
    issued: new Date(world.now()).toISOString(),
    credential: {
      kind: 'kubeconfig',
      subject: 'ada',
      groups: ['dev', 'ops'],
      expires: new Date(cert.validTo).toISOString(),
    },
  });
});

test('none is handed out that no host could record', async () => {
  const world = degraded(KEYS, () => Promise.reject(new Error('no space left')));
  await expect(issueKubeconfig(world, SITE, {})).rejects.toMatchObject({ code: 'not-recorded', exitCode: 1 });
});
