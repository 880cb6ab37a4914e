import { createPrivateKey, createPublicKey, type X509Certificate } from 'node:crypto';
import * as z from 'zod';
import type { FoundKeyFiles } from '../cluster/adoption.ts';
import { type Authority, type AuthorityName, type ClusterKeys, IDENTITY_KEY, PROVIDERS } from '../cluster/keys.ts';
import { Diagnostic } from '../errors/diagnostic.ts';
import { certificatesIn } from '../schema/fields/file-fields.ts';
import { same } from '../util/compare.ts';
import { digestOf } from '../util/digest.ts';
import { unique } from '../util/lists.ts';
import { yamlOf } from '../util/yaml.ts';
import { algorithmOf, pemOf, SUPPORTED_KEYS } from './signer.ts';

type ByHost = [host: string, files: FoundKeyFiles][];

const TITLES: Record<AuthorityName, string> = {
  cluster: "the cluster's CA",
  etcd: "etcd's CA",
  frontProxy: "the front proxy's CA",
};

/** The keys of a cluster that kubeadm runs, from the files of all its hosts, or all that is wrong with them. */
export function adoptKeys(found: Record<string, FoundKeyFiles>): ClusterKeys | Diagnostic[] {
  const hosts = Object.entries(found);
  const [cluster, etcd, frontProxy] = [
    authorityOf('cluster', hosts),
    authorityOf('etcd', hosts),
    authorityOf('frontProxy', hosts),
  ];
  const apiServers = hosts.filter(([, files]) => files.serviceAccount);
  const [serviceAccount, encryption] = [serviceAccountOf(apiServers), encryptionOf(apiServers)];
  if (
    cluster instanceof Diagnostic ||
    etcd instanceof Diagnostic ||
    frontProxy instanceof Diagnostic ||
    serviceAccount instanceof Diagnostic ||
    encryption instanceof Diagnostic
  )
    return [cluster, etcd, frontProxy, serviceAccount, encryption].filter((each) => each instanceof Diagnostic);
  if (unique([cluster.key, etcd.key, frontProxy.key]).length < 3) {
    const fix =
      "Give each a CA of its own. With a shared one, a Node's certificate would open etcd or pass for any user.";
    return [new Diagnostic('Kubernetes, etcd and the front proxy do not have three separate CAs', fix)];
  }
  // Every run, from any machine, must find the same identity before there is a record.
  const uid = digestOf(cluster.cert + etcd.cert).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
  return { version: 1, uid, authorities: { cluster, etcd, frontProxy }, serviceAccount, encryption };
}

function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function authorityOf(name: AuthorityName, hosts: ByHost): Authority | Diagnostic {
  const title = TITLES[name];
  const files = hosts.flatMap(([host, { authorities }]) =>
    (authorities[name] ?? []).map(({ path, cert }) => ({
      place: `${path} on ${host}`,
      certs: attempt(() => certificatesIn(cert)) ?? [],
    })),
  );
  const odd = files.find(({ certs }) => certs.length !== 1);
  const [first] = files;
  const [cert] = first?.certs ?? [];
  if (odd && odd.certs.length > 1)
    return new Diagnostic(
      `${odd.place} holds several certificates`,
      `Finish the rotation of ${title}, so that it holds one.`,
    );
  if (odd || !cert)
    return new Diagnostic(
      `${title} was not found${odd ? ` in ${odd.place}` : ''}`,
      'Every component must use TLS with client certificates, and have its files.',
    );
  const other = files.find(({ certs }) => certs[0]?.fingerprint256 !== cert.fingerprint256);
  if (other)
    return new Diagnostic(
      `${title} in ${other.place} is not the one in ${first?.place}`,
      'Check that the hosts are of one cluster, and that etcd has one CA for its clients and its peers.',
    );
  return withKey(cert, `${title} (${first?.place})`, hosts);
}

function withKey(cert: X509Certificate, title: string, hosts: ByHost): Authority | Diagnostic {
  const key = hosts
    .flatMap(([, { privateKeys }]) => privateKeys.flatMap((text) => attempt(() => createPrivateKey(text)) ?? []))
    .find((each) => cert.checkPrivateKey(each));
  if (!key)
    return new Diagnostic(
      `the CA key is missing: no host has the key of ${title}`,
      'Put it beside that file, with the ending .key, on one host. garboard issues every certificate from it.',
    );
  if (!algorithmOf(key))
    return new Diagnostic(`garboard cannot sign with the key of ${title}`, `Rotate to ${SUPPORTED_KEYS}.`);
  if (!cert.verify(cert.publicKey))
    return new Diagnostic(`${title} is an intermediate CA`, 'Only a cluster whose CAs are roots can be adopted.');
  return { cert: cert.toString(), key: pemOf(key), expires: Date.parse(cert.validTo) };
}

function serviceAccountOf(hosts: ByHost): ClusterKeys['serviceAccount'] | Diagnostic {
  const pairs = hosts.map(([, { serviceAccount: { publicKey = '', key = '' } = {} }]) => {
    const signer = attempt(() => createPrivateKey(key));
    const isOnly = publicKey.match(/-----BEGIN/g)?.length === 1;
    const own = signer && createPublicKey(signer);
    return own && isOnly && attempt(() => createPublicKey(publicKey).equals(own))
      ? { publicKey: own.export({ type: 'spki', format: 'pem' }).toString(), key: pemOf(signer) }
      : undefined;
  });
  const [first] = pairs;
  if (first && pairs.every((pair) => same(pair, first))) return first;
  return new Diagnostic(
    'the API servers do not all sign and verify tokens with one service-account key',
    'Give each the same key, and only its public half in --service-account-key-file.',
  );
}

const providerKeys = z
  .object({ keys: z.array(z.object({ name: z.string(), secret: z.string() })).optional() })
  .nullable();
const encryptionConfig = z.object({
  resources: z.array(
    z.object({ resources: z.array(z.string()), providers: z.array(z.record(z.string(), providerKeys)) }),
  ),
});

function encryptionOf(hosts: ByHost): ClusterKeys['encryption'] | Diagnostic {
  const all = hosts.map(([host, { encryption }]) =>
    encryption === undefined ? [IDENTITY_KEY] : keysIn(encryption, host),
  );
  const [first = [IDENTITY_KEY]] = all;
  const wrong = all.find((each) => each instanceof Diagnostic);
  if (wrong || all.every((each) => same(each, first))) return wrong ?? first;
  return new Diagnostic(
    'the API servers have different encryption configurations',
    'Finish the change of keys, so that all have the same file.',
  );
}

function keysIn(text: string, host: string): ClusterKeys['encryption'] | Diagnostic {
  const file = `the encryption configuration on ${host}`;
  const sections = encryptionConfig.safeParse(yamlOf(text)).data?.resources;
  if (!sections?.[0])
    return new Diagnostic(`${file} cannot be read`, 'Restore the file that the API server started with.');
  const providers = sections.flatMap((section) => section.providers.flatMap((each) => Object.entries(each)));
  const decrypt = 'rewrite the stored objects with kubectl replace, and take it out of the file';
  if (providers.some(([name]) => name === 'kms'))
    return new Diagnostic(`${file} uses KMS`, `Put a secretbox provider before it, ${decrypt}.`);
  const others = sections.flatMap(({ resources }) => resources).filter((name) => name !== 'secrets');
  if (others.length > 0 || sections.length > 1)
    return new Diagnostic(
      `${file} covers more than Secrets: ${others.join(', ')}`,
      `A rotation would leave those under a key that is gone. Put identity first for them, ${decrypt}.`,
    );
  const keys = providers.flatMap(([name, settings]): ClusterKeys['encryption'] => {
    const provider = PROVIDERS.find((each) => each === name);
    return provider === 'identity' ? [IDENTITY_KEY] : (settings?.keys ?? []).map((key) => ({ ...key, provider }));
  });
  if (keys.length > 0 && unique(keys.map(({ name }) => name)).length === keys.length) return keys;
  return new Diagnostic(`${file} has no key, or two of one name`, `For the older one, ${decrypt}.`);
}
