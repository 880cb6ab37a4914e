import { expect, test } from 'vitest';
import { adoptKeys } from '../../../src/pki/adopted-keys.ts';
import { pki } from '../../../src/pki/pki.ts';
import { naming } from '../site/wording.ts';

const [own, other] = await Promise.all([pki.createKeys(), pki.createKeys()]);
const SECRET = btoa('hush'.repeat(8));

const filesOf = ({ authorities, serviceAccount }, encryption?: object | string) => ({
  authorities: Object.fromEntries(
    Object.entries(authorities).map(([name, { cert }]) => [name, [{ path: `/pki/${name}.crt`, cert }]]),
  ),
  privateKeys: Object.values(authorities).map(({ key }) => key),
  serviceAccount,
  encryption: typeof encryption === 'object' ? JSON.stringify(encryption) : encryption,
});
const provider = (name: string) => ({ [name]: { keys: [{ name: `of-${name}`, secret: SECRET }] } });
const encrypting = (providers: object[], resources = ['secrets']) => ({ resources: [{ resources, providers }] });

test('the keys are those of the hosts, and any host may have the private ones', () => {
  const keys = adoptKeys({ cp1: { ...filesOf(own), privateKeys: [] }, cp2: filesOf(own) });
  expect(keys).toMatchObject({
    authorities: own.authorities,
    serviceAccount: own.serviceAccount,
    encryption: [{ provider: 'identity' }],
  });
});

test('every reading of one cluster gives the same UID, and another cluster has another', () => {
  const [first, again, another] = [own, own, other].map((keys) => adoptKeys({ cp1: filesOf(keys) }).uid);
  expect([again === first, another === first]).toEqual([true, false]);
});

test.for(['aescbc', 'aesgcm', 'secretbox'])('the keys of %s keep their provider and their order', (name) => {
  expect(adoptKeys({ cp1: filesOf(own, encrypting([provider(name), { identity: {} }])) }).encryption).toEqual([
    { name: `of-${name}`, secret: SECRET, provider: name },
    { name: 'identity', secret: '', provider: 'identity' },
  ]);
});

const withEtcd = (etcd: object) => filesOf({ ...own, authorities: { ...own.authorities, etcd } });
const { etcd } = own.authorities;

test.for([
  ['CA key is missing', [withEtcd({ cert: etcd.cert, key: '' })]],
  ['several certificates', [withEtcd({ ...etcd, cert: etcd.cert + other.authorities.etcd.cert })]],
  ['not found', [withEtcd({ ...etcd, cert: '' })]],
  ['three separate CAs', [withEtcd(own.authorities.cluster)]],
  ['is not the one', [filesOf(own), withEtcd(other.authorities.etcd)]],
  ['service-account key', [filesOf(own), filesOf({ ...own, serviceAccount: other.serviceAccount })]],
  ['KMS', [filesOf(own, encrypting([{ kms: { name: 'vault' } }, provider('aescbc')]))]],
  ['configmaps', [filesOf(own, encrypting([provider('aescbc')], ['secrets', 'configmaps']))]],
  ['different encryption', [filesOf(own), filesOf(own, encrypting([provider('aescbc')]))]],
  ['cannot be read', [filesOf(own, '')]],
  ['cannot be read', [filesOf(own, `resources: [secret: ${SECRET}`)]],
  // Cut short after its first key, so that all which the parser does read is valid.
  ['cannot be read', [filesOf(own, JSON.stringify(encrypting([provider('aescbc')])).replace(/[\]}]+$/, ''))]],
])('an adoption is refused with "%s", and no key is quoted', ([words, hosts]) => {
  const obstacles = adoptKeys(Object.fromEntries(hosts.map((files, index) => [`cp${index + 1}`, files])));
  expect(obstacles.map(({ message }) => message)).toEqual([naming(words)]);
  expect(JSON.stringify(obstacles)).not.toMatch(new RegExp(`${SECRET}|BEGIN`));
});
