import type { ClusterKeys } from '../../../src/cluster/keys.ts';

const authority = { cert: 'cert', key: 'very-secret' };

export const keysOf = (uid: string): ClusterKeys => ({
  version: 1,
  uid,
  authorities: { cluster: authority, etcd: authority, frontProxy: authority },
  serviceAccount: { publicKey: 'public', key: 'very-secret' },
  encryption: [{ name: 'key-1', secret: 'very-secret' }],
});
