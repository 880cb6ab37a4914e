import { isControlPlane, isCore, isEtcd, isNode, isStorage } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';
import { compact, unique } from '../../util/lists.ts';
import { apiServiceIp, ipsOf } from '../addresses.ts';
import type { CertificateSpec } from '../keys.ts';
import { CONFIG, KUBERNETES, PKI } from '../paths.ts';
import type { Settings } from '../settings.ts';
import { ADMIN_USER, AGENT_USER, DAEMON_USERS } from '../users.ts';

// Every certificate that a host may hold. `apply` issues them from the site file, and the daemon from the record.

export type NamedHost = Pick<SiteHost, 'name' | 'ip' | 'secondaryIp' | 'externalIp' | 'roles'>;
export type NamingSettings = Pick<Settings, 'api' | 'dns' | 'network' | 'etcd'> & { certificateSerial?: number };

/** `pair`: `path` and `keyPath`. `pem`: both in one file, which no reader can find half replaced. */
export type Storage = { form: 'pair'; path: string; keyPath: string } | { form: 'pem' | 'kubeconfig'; path: string };

interface HostCertificate {
  heldBy: (host: NamedHost) => boolean;
  /** The order of its fields counts in the file's recipe. */
  spec: (host: NamedHost, site: NamingSettings) => CertificateSpec;
}

export const KUBELET_CLIENT_USER = 'kube-apiserver-kubelet-client';
export const FRONT_PROXY_USER = 'front-proxy-client';
/** Followed by a host's name. It has no rights in Kubernetes, and means something only to the core hosts' daemons. */
export const HOST_USER = 'garboard:host:';

export const holdsCertificates = (host: Pick<SiteHost, 'roles'>): boolean =>
  isCore(host) || isNode(host) || isStorage(host);

const pair = (name: string): { form: 'pair'; path: string; keyPath: string } => ({
  form: 'pair',
  path: `${PKI}/${name}.crt`,
  keyPath: `${PKI}/${name}.key`,
});

const pem = (name: string): { form: 'pem'; path: string } => ({ form: 'pem', path: `${PKI}/${name}.pem` });

const client = (commonName: string, authority: CertificateSpec['authority'] = 'cluster'): CertificateSpec => ({
  authority,
  commonName,
  usages: ['client'],
});

const server = (commonName: string, names: string[]): CertificateSpec => ({
  authority: 'cluster',
  commonName,
  usages: ['server'],
  names,
});

// The JSON gateway and the peers also act as clients with these certificates.
const member = ({ name, ip }: NamedHost, commonName: string, more: string[] = []): CertificateSpec => ({
  authority: 'etcd',
  usages: ['server', 'client'],
  names: [name, 'localhost', ip, '127.0.0.1', ...more],
  commonName,
});

const nodeUser = ({ name }: NamedHost): { commonName: string; group: string } => ({
  commonName: `system:node:${name}`,
  group: 'system:nodes',
});

/** The join service takes it only from the address in it. */
export const hostCredential = (user: string, { name, ip }: Pick<SiteHost, 'name' | 'ip'>): CertificateSpec => ({
  ...client(user + name),
  names: [ip],
});

const LOOPBACK = ['localhost', '127.0.0.1'];

const TABLE = {
  identity: {
    ...pem('host'),
    heldBy: holdsCertificates,
    // With the serial, `rotate certificates` takes from a stolen one the right to renew itself.
    spec: (host, { certificateSerial }) => ({
      ...hostCredential(HOST_USER, host),
      usages: isCore(host) ? ['server', 'client'] : ['client'],
      group: `garboard:serial:${certificateSerial ?? 0}`,
    }),
  },
  'etcd/server': {
    ...pair('etcd/server'),
    heldBy: isEtcd,
    spec: (host, { etcd, api }) =>
      member(host, 'kube-etcd', compact([etcd.frontend && api.address, ...(etcd.extraNames ?? [])])),
  },
  'etcd/peer': { ...pair('etcd/peer'), heldBy: isEtcd, spec: (host) => member(host, 'kube-etcd-peer') },
  'etcd/healthcheck-client': {
    ...pair('etcd/healthcheck-client'),
    heldBy: isEtcd,
    spec: () => client('kube-etcd-healthcheck-client', 'etcd'),
  },
  apiserver: {
    ...pair('apiserver'),
    heldBy: isControlPlane,
    spec: (host, site) => server('kube-apiserver', servingNames(site, host)),
  },
  'apiserver-etcd-client': {
    ...pair('apiserver-etcd-client'),
    heldBy: isControlPlane,
    spec: () => client('kube-apiserver-etcd-client', 'etcd'),
  },
  'apiserver-kubelet-client': {
    ...pair('apiserver-kubelet-client'),
    heldBy: isControlPlane,
    spec: () => client(KUBELET_CLIENT_USER),
  },
  'front-proxy-client': {
    ...pair('front-proxy-client'),
    heldBy: isControlPlane,
    spec: () => client(FRONT_PROXY_USER, 'frontProxy'),
  },
  admin: {
    form: 'kubeconfig',
    path: `${KUBERNETES}/admin.conf`,
    heldBy: isControlPlane,
    spec: () => ({ authority: 'cluster', usages: ['client'], ...ADMIN_USER }),
  },
  'controller-manager': {
    ...pair('controller-manager'),
    heldBy: isControlPlane,
    spec: () => server('kube-controller-manager', LOOPBACK),
  },
  'controller-manager-client': {
    ...pem('controller-manager-client'),
    heldBy: isControlPlane,
    spec: () => client('system:kube-controller-manager'),
  },
  scheduler: { ...pair('scheduler'), heldBy: isControlPlane, spec: () => server('kube-scheduler', LOOPBACK) },
  'scheduler-client': {
    ...pem('scheduler-client'),
    heldBy: isControlPlane,
    spec: () => client('system:kube-scheduler'),
  },
  serve: {
    ...pair('serve'),
    heldBy: isControlPlane,
    spec: (host, site) => server('garboard:serve', servingNames(site, host)),
  },
  allocator: { ...pair('allocator'), heldBy: isControlPlane, spec: () => client(DAEMON_USERS.allocator) },
  kubelet: {
    ...pair('kubelet'),
    heldBy: isNode,
    spec: (host) => ({
      ...nodeUser(host),
      authority: 'cluster',
      usages: ['server'],
      names: [host.name, ...ipsOf(host)],
    }),
  },
  'kubelet-client': {
    ...pem('kubelet-client'),
    heldBy: isNode,
    spec: (host) => ({ authority: 'cluster', usages: ['client'], ...nodeUser(host) }),
  },
  'kube-proxy-client': { ...pem('kube-proxy-client'), heldBy: isNode, spec: () => client('system:kube-proxy') },
  routes: { ...pair('routes'), heldBy: holdsCertificates, spec: () => client(DAEMON_USERS.routes) },
  policy: { ...pair('policy'), heldBy: isNode, spec: () => client(DAEMON_USERS.policy) },
  speaker: { ...pair('speaker'), heldBy: isNode, spec: () => client(DAEMON_USERS.speaker) },
  agent: { ...pair('agent'), heldBy: isNode, spec: (host) => hostCredential(AGENT_USER, host) },
  metrics: {
    // HAProxy looks for a key under its certificate's whole name. SELinux may keep it out of Kubernetes' folder.
    form: 'pair',
    path: `${CONFIG}/metrics.crt`,
    keyPath: `${CONFIG}/metrics.crt.key`,
    heldBy: (host) => isNode(host) || isEtcd(host),
    spec: ({ ip }) => server('garboard:metrics', [ip]),
  },
} satisfies Record<string, HostCertificate & Storage>;

type Table = typeof TABLE;
export type CertificateName = keyof Table;
export type StoredAs<Form> = {
  [Name in CertificateName]: Table[Name]['form'] extends Form ? Name : never;
}[CertificateName];

export const CERTIFICATES: { [Name in CertificateName]: HostCertificate & Omit<Table[Name], keyof HostCertificate> } =
  TABLE;
export const CERTIFICATE_NAMES = Object.keys(TABLE) as CertificateName[];

interface ApiNaming {
  api: Pick<Settings['api'], 'address' | 'extraNames'>;
  dns: Pick<Settings['dns'], 'domain'>;
  network: Pick<Settings['network'], 'services'>;
}

export function servingNames({ api, dns, network }: ApiNaming, host: Omit<NamedHost, 'roles'>): string[] {
  const service = [
    'kubernetes',
    'kubernetes.default',
    'kubernetes.default.svc',
    `kubernetes.default.svc.${dns.domain}`,
  ];
  return unique(
    compact([
      host.name,
      host.ip,
      host.externalIp,
      ...LOOPBACK,
      ...service,
      apiServiceIp(network.services),
      api.address,
      ...api.extraNames.toSorted(),
    ]),
  );
}
