import { describe, expect, test } from 'vitest';
import {
  ableToRead,
  switchedToNew,
  trustingNew,
  withNewEtcdAuthority,
  withoutOld,
} from '../../../src/cluster/key-changes.ts';
import { type ClusterKeys, fingerprintsOf, keysText, trustBundle } from '../../../src/cluster/keys.ts';
import { renderKeyItem } from '../../../src/render/secrets.ts';

function keysNamed(name: string): ClusterKeys {
  const authority = (kind: string) => ({ cert: `${name} ${kind}\n`, key: `${name} ${kind} key` });
  return {
    version: 1,
    uid: name,
    authorities: { cluster: authority('cluster'), etcd: authority('etcd'), frontProxy: authority('proxy') },
    serviceAccount: { publicKey: `${name} tokens\n`, key: `${name} tokens key` },
    encryption: [{ name, secret: `${name} secret` }],
  };
}
const [OLD, NEW, THIRD] = ['old', 'new', 'third'].map(keysNamed);
const names = (keys: ClusterKeys['encryption'] = []) => keys.map(({ name }) => name);

function phasesOf(what: Parameters<typeof withoutOld>[1], from = OLD, fresh = NEW) {
  const trust = trustingNew(from, what, fresh);
  const switched = switchedToNew(trust, what);
  return [trust, switched, withoutOld(switched, what)];
}

describe('a rotation accepts the new key before it uses it, and uses it before it drops the old', () => {
  test.each(['cluster', 'etcd', 'frontProxy'] as const)('of the %s CA', (name) => {
    const [before, after] = [OLD.authorities[name], NEW.authorities[name]];
    expect(phasesOf('ca').map((keys) => [keys.authorities[name], trustBundle(keys, name)])).toEqual([
      [before, after.cert + before.cert],
      [after, after.cert + before.cert],
      [after, after.cert],
    ]);
  });

  test('of the service-account key', () => {
    const items = ['service-account-key', 'service-account-public-key'] as const;
    expect(phasesOf('service-account-key').map((keys) => items.map((item) => renderKeyItem(keys, { item })))).toEqual([
      ['old tokens key', 'new tokens\nold tokens\n'],
      ['new tokens key', 'new tokens\nold tokens\n'],
      ['new tokens key', 'new tokens\n'],
    ]);
  });

  test('of the encryption key', () => {
    expect(phasesOf('encryption-key').map(({ encryption }) => names(encryption))).toEqual([
      ['old', 'new'],
      ['new', 'old'],
      ['new'],
    ]);
  });
});

test.each([
  ['certificates', {}],
  ['ca', { authorities: NEW.authorities }],
  ['service-account-key', { serviceAccount: NEW.serviceAccount }],
  ['encryption-key', { encryption: NEW.encryption, retiredEncryption: OLD.encryption }],
] as const)('rotating %s changes nothing else', (what, change) => {
  expect(keysText(phasesOf(what)[2])).toBe(keysText({ ...OLD, ...change }));
});

test.each(['ca', 'service-account-key', 'encryption-key'] as const)(
  'each phase of %s has its own fingerprint',
  (what) => {
    expect(new Set([OLD, ...phasesOf(what)].map((keys) => fingerprintsOf(keys).all)).size).toBe(4);
  },
);

describe('a restore', () => {
  const once = phasesOf('encryption-key')[2];
  const twice = phasesOf('encryption-key', once, THIRD)[2];

  test('finds every retired key in the archive', () => {
    expect(names(twice.retiredEncryption)).toEqual(['old', 'new']);
  });

  test("keeps today's keys, and adds only the readers that the snapshot needs", () => {
    const keys = ableToRead(THIRD, [once], ['old']);
    expect(keys).toMatchObject({ uid: 'third', authorities: THIRD.authorities, serviceAccount: THIRD.serviceAccount });
    expect(names(keys.encryption)).toEqual(['third', 'old']);
    expect(ableToRead(keys, [once], ['old'])).toEqual(keys);
  });

  test('of a backup with the same keys changes none', () => {
    for (const keys of [OLD, twice])
      expect(keysText(ableToRead(keys, [keys], names(keys.encryption)))).toBe(keysText(keys));
  });

  test('leaves readers that the next rotation retires, once each', () => {
    const after = phasesOf('encryption-key', ableToRead(once, [OLD], ['old']), THIRD)[2];
    expect([names(after.encryption), names(after.retiredEncryption)]).toEqual([['third'], ['old', 'new']]);
  });

  test('that abandons hosts trusts no former etcd CA, in any phase of a rotation', () => {
    for (const keys of [OLD, ...phasesOf('ca')]) {
      const fenced = withNewEtcdAuthority(keys, THIRD);
      expect(trustBundle(fenced, 'etcd')).toBe('third etcd\n');
      expect(trustBundle(switchedToNew(fenced, 'ca'), 'etcd')).toBe('third etcd\n');
      expect(trustBundle(fenced, 'cluster')).toBe(trustBundle(keys, 'cluster'));
    }
  });
});
