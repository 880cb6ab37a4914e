import { type Authority, bundleOf, type ClusterKeys, trustBundle } from '../cluster/keys.ts';
import type { KeyItem } from './desired.ts';
import { NOTICE, toYaml } from './files.ts';

export function renderKeyItem(keys: ClusterKeys, wanted: KeyItem): string {
  switch (wanted.item) {
    case 'authority-cert':
      return trustBundle(keys, wanted.authority);
    case 'authority-signer':
      return keys.authorities[wanted.authority].cert;
    case 'authority-key':
      return keys.authorities[wanted.authority].key;
    case 'service-account-key':
      return keys.serviceAccount.key;
    case 'service-account-public-key':
      return bundleOf([keys.serviceAccount.publicKey, keys.standby?.serviceAccount?.publicKey]);
    case 'encryption-config':
      return (
        NOTICE +
        toYaml({
          apiVersion: 'apiserver.config.k8s.io/v1',
          kind: 'EncryptionConfiguration',
          resources: [{ resources: ['secrets'], providers: providersOf(keys.encryption) }],
        })
      );
  }
}

/** Keys that follow each other under one provider share its entry. */
function providersOf(keys: ClusterKeys['encryption']): object[] {
  const entries: [provider: string, keys: object[]][] = [];
  for (const { provider = 'secretbox', ...key } of keys) {
    if (entries.at(-1)?.[0] !== provider) entries.push([provider, []]);
    entries.at(-1)?.[1].push(key);
  }
  return entries.map(([provider, own]) => ({ [provider]: provider === 'identity' ? {} : { keys: own } }));
}

/** One context for each server. The first is current. */
export function renderKubeconfig(
  servers: { name: string; url: string }[],
  ca: string,
  user: string,
  credential: Authority | { plugin: string[] },
): string {
  return toYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: servers.map(({ name, url }) => ({
      name,
      cluster: { server: url, 'certificate-authority-data': btoa(ca) },
    })),
    users: [
      {
        name: user,
        user:
          'plugin' in credential
            ? { exec: execOf(credential.plugin) }
            : { 'client-certificate-data': btoa(credential.cert), 'client-key-data': btoa(credential.key) },
      },
    ],
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user } })),
    'current-context': servers[0]?.name,
  });
}

export const EXEC_API = 'client.authentication.k8s.io/v1';

const execOf = ([command, ...args]: string[]): object => ({
  apiVersion: EXEC_API,
  command,
  args,
  interactiveMode: 'Never',
  provideClusterInfo: true,
});
