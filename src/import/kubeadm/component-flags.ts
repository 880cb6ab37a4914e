import { BEYOND_PROBES } from '../../plan/adoption/obstacles.ts';
import { whyReserved } from '../../schema/fields/reserved-args.ts';
import type { Setting } from '../core/setting.ts';
import type { Flag } from '../map/flags.ts';
import { carryOidcFlag } from '../map/oidc.ts';
import type { Draft } from '../write/draft.ts';

// The hosts and the versions stay, so a flag is kept unless garboard has its own way to the same end.

export type ControlPlanePart = 'apiServer' | 'controllerManager' | 'scheduler' | 'etcd';

const CREDENTIALS =
  /^(client-ca-file|tls-(cert|private-key)-file|etcd-(ca|cert|key)file|(kubelet|proxy)-client-|requestheader-client-ca-file|service-account-(key|signing-key|private-key)-file|root-ca-file|cluster-signing-(cert|key)-file|(authentication-|authorization-)?kubeconfig|(peer-)?(cert-file|key-file|trusted-ca-file|client-cert-auth)|kubelet-certificate-authority)/;

/** What garboard sets to the same effect. */
const USUAL = new Map(
  Object.entries<RegExp>({
    'authorization-mode': /^Node,RBAC$/,
    'allow-privileged': /^true$/,
    'secure-port': /^6443$/,
    'requestheader-allowed-names': /^front-proxy-client$/,
    'requestheader-username-headers': /^X-Remote-User$/,
    'requestheader-group-headers': /^X-Remote-Group$/,
    'requestheader-extra-headers-prefix': /^X-Remote-Extra-$/,
    'use-service-account-credentials': /^true$/,
    'leader-elect': /^true$/,
    'anonymous-auth': /^true$/,
    'allocate-node-cidrs': /./,
    'cloud-provider': /^external$/,
    'cluster-name': /^kubernetes$/,
    profiling: /^false$/,
    proxy: /^off$/,
    'bind-address': /^127\.0\.0\.1$/,
    'data-dir': /^\/var\/lib\/etcd\/?$/,
    'listen-metrics-urls': /^http:\/\/127\.0\.0\.1:2381$/,
    'snapshot-count': /^10000$/,
    'experimental-initial-corrupt-check': /^true$/,
    'feature-gates': /^InitialCorruptCheck=true$/,
    'node-cidr-mask-size': /^24$/,
  }),
);

const CHANGED: [flag: string, value: RegExp, why: string][] = [
  ['enable-bootstrap-token-auth', /./, 'bootstrap tokens work until adopt --finish'],
  ['controllers', /^\*,bootstrapsigner,tokencleaner$/, 'garboard joins hosts with no bootstrap token'],
  ['kubelet-preferred-address-types', /^Internal/, "the API server reaches a kubelet at its host's ip"],
  ['watch-progress-notify-interval', /./, 'the API server asks for progress by itself'],
  ['experimental-watch-progress-notify-interval', /./, 'the API server asks for progress by itself'],
  // kubeadm's own on IPv6 is [::1], where the probe would find nothing. A host's address fits no other host.
  [
    'listen-metrics-urls',
    /^(?!http:\/\/(127\.0\.0\.1|0\.0\.0\.0|\[::]):2381$)/,
    'a member serves its health and metrics at http://127.0.0.1:2381. For other hosts too, set http://0.0.0.0:2381',
  ],
  [
    'bind-address',
    BEYOND_PROBES,
    'it listens on 127.0.0.1, where its health is checked. For other hosts too, set "::"',
  ],
  ['encryption-provider-config', /./, 'its keys are kept, in /etc/kubernetes/encryption.yaml'],
  ['etcd-servers', /./, 'an API server uses the member on its own host, or else all members'],
  ['name', /./, 'a member takes the name of its host, and keeps its ID'],
];

const KEYS = new Map(
  Object.entries<string>({
    'service-cluster-ip-range': 'network.services',
    'cluster-cidr': 'network.pods',
    'node-cidr-mask-size': 'network.nodePrefix',
    'node-cidr-mask-size-ipv4': 'network.nodePrefix',
    'node-cidr-mask-size-ipv6': 'network.nodePrefix6',
    'secure-port': 'api.port',
    'allow-privileged': 'apiServer.allowPrivileged',
    'data-dir': 'etcd.dataDir',
    'heartbeat-interval': 'etcd.heartbeatMs',
    'election-timeout': 'etcd.electionMs',
    'quota-backend-bytes': 'etcd.quota',
  }),
);

const PORTS = new Map(
  Object.entries<[key: string, usual: string]>({
    'advertise-client-urls': ['etcd.clientPort', '2379'],
    'initial-advertise-peer-urls': ['etcd.peerPort', '2380'],
  }),
);

/** Set `dns.domain` first. */
export function carryComponentFlags(draft: Draft, part: ControlPlanePart, flags: Flag[]): void {
  for (const [name, value] of flags) {
    const { text = '' } = value;
    const [, , why] = CHANGED.find(([flag, pattern]) => flag === name && pattern.test(text)) ?? [];
    const isUsualIssuer =
      name === 'service-account-issuer' &&
      text === `https://kubernetes.default.svc.${draft.textAt('dns.domain') ?? 'cluster.local'}`;
    if (CREDENTIALS.test(name))
      summarize(draft, value, 'certificates and kubeconfigs', 'garboard issues new ones, from the same CAs');
    else if (part === 'apiServer' && name === 'bind-address') value.settle();
    else if (why) draft.report.add('changed', value, why);
    else if (USUAL.get(name)?.test(text) || isUsualIssuer) summarize(draft, value, 'flags that garboard sets alike');
    else if (name === 'secure-port' && part !== 'apiServer') carryAsFlag(draft, part, [name, value]);
    else if (!carryAsKey(draft, [name, value])) carryAsFlag(draft, part, [name, value]);
  }
}

/** One line of the report stands for many settings. */
export function summarize(draft: Draft, setting: Setting, what: string, why?: string): void {
  setting.settle();
  draft.report.add(why ? 'changed' : 'carried', { path: what }, why);
}

function carryAsKey(draft: Draft, [name, value]: Flag): boolean {
  // With one family, this flag is for whichever that is.
  const isForIpv6 = name === 'node-cidr-mask-size' && Number(value.text) > 32;
  const [key, port] = [KEYS.get(isForIpv6 ? `${name}-ipv6` : name), PORTS.get(name)];
  const [, change] = /^(enable|disable)-admission-plugins$/.exec(name) ?? [];
  if (carryOidcFlag(draft, name, value)) return true;
  if (key) draft.carry(key, value);
  else if (port) carryPort(draft, port, value);
  else if (change) carryPlugins(draft, change, value);
  else if (name.startsWith('oidc-'))
    draft.report.drop(value, 'beside a configuration file, the API server takes no such flag');
  else return false;
  return true;
}

function carryPort(draft: Draft, [key, usual]: [string, string], urls: Setting): void {
  const [, port = usual] = /:(\d+)\/?(,|$)/.exec(urls.text ?? '') ?? [];
  if (port === usual) summarize(draft, urls, 'flags that garboard sets alike');
  else draft.set(key, port, urls);
}

function carryPlugins(draft: Draft, change: string, list: Setting): void {
  for (const plugin of list.words()) {
    if (plugin.text === 'NodeRestriction' && change === 'enable') plugin.settle();
    else draft.carryEach(['apiServer', 'admission', change], [plugin]);
  }
  list.settle();
}

function carryAsFlag(draft: Draft, part: ControlPlanePart, [name, value]: Flag): void {
  const owned = whyReserved(part, name);
  if (owned && /^(authentication-config|anonymous-auth)$/.test(name) && !draft.isRunning)
    return draft.report.drop(
      value,
      'garboard writes its own authentication configuration; see apiServer.oidcProviders',
    );
  if (owned) return summarize(draft, value, 'flags for addresses and members', 'garboard sets them from the hosts');
  const namesFile = value.text?.startsWith('/') && !/^(etcd-prefix|audit-log-path)$/.test(name);
  const why = namesFile ? 'the file stays where it is. A new host needs it too, as from apiServer.files' : undefined;
  draft.carry(['components', part, 'args', name], value, why);
}
