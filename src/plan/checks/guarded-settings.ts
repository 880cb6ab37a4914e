import { MAX_OIDC_PROVIDERS } from '../../cluster/oidc.ts';
import { valueAt } from '../../render/edits/data.ts';
import type { ComponentName } from '../../schema/site.ts';

// The flags and fields with which a component starts and passes its probe, and yet cuts the cluster off. A flag that
// garboard owns is refused by `validate`, and one with which the component fails is rolled back at the first host.

/** What a unit runs with. `file` is its parsed configuration file, if it has one. */
export interface Config {
  flags: Record<string, string>;
  file: unknown;
}

export type Value = string | undefined;

export interface Guard {
  /** `fixed` is refused, `consent` is refused without a waiver, and `warning` goes ahead. */
  level: 'fixed' | 'consent' | 'warning';
  flag?: string;
  /** Its path in the configuration file. A flag wins over it. */
  field?: string;
  /** The key of the site file that sets it, other than `args` and `edits`. */
  key?: string;
  /** The value while neither is there. */
  unset?: string | ((config: Config) => Value);
  /** Which changes it is about. By default, all. */
  when?: (was: Value, now: Value) => boolean;
  /** Taking the flag out of `args` gives garboard's own value, which always works. */
  canUndo?: boolean;
  /** The form of garboard's own values. A change between two of those follows the host's addresses, and is meant. */
  own?: RegExp;
  effect: string;
}

type Options = Omit<Guard, 'level' | 'flag' | 'effect'>;
type Change = NonNullable<Guard['when']>;

const guardsAt =
  (level: Guard['level']) =>
  (flags: string, effect: string, options: Options = {}): Guard[] =>
    flags.split(' ').map((flag) => ({ level, flag: flag || undefined, effect, ...options }));
const [fixed, consent, warning] = [guardsAt('fixed'), guardsAt('consent'), guardsAt('warning')];

const UNDO = { canUndo: true };

/** The components read a list as CSV, so an item may be in quotes. */
const itemsOf = (list: Value): string[] => list?.match(/[^,"\s]+/g) ?? [];
const loses =
  (pattern: RegExp): Change =>
  (was, now) =>
    itemsOf(was).some((item) => pattern.test(item) && !itemsOf(now).includes(item));
const gains =
  (pattern: RegExp): Change =>
  (was, now) =>
    loses(pattern)(now, was);
const either =
  (...changes: Change[]): Change =>
  (was, now) =>
    changes.some((change) => change(was, now));
const leaves =
  (safe: RegExp): Change =>
  (_was, now) =>
    now !== undefined && !safe.test(now);
const wasSet: Change = (was) => was !== undefined;
const wasUnset: Change = (was) => was === undefined;
const staysSet: Change = (was, now) => was !== undefined && now !== undefined;

const [TRUE, FALSE] = [/^(1|t|true)$/i, /^(0|f|false)$/i];
const NEEDED_PLUGINS = /^(NodeRestriction|ValidatingAdmissionPolicy|ServiceAccount|Certificate\w+)$/;
const ISSUER = 'service-account-issuer';
const [ENABLE, DISABLE] = [{ key: 'apiServer.admission.enable' }, { key: 'apiServer.admission.disable' }];
const AUDIENCES = { unset: ({ flags }: Config): Value => flags[ISSUER] };

const NO_DATA = 'the API server would no longer find the objects that etcd holds';
const NO_TOKENS = 'the service account tokens of all running pods, or all new tokens, would stop working';
const NO_IMAGES = "garboard's own images, such as CoreDNS's, are not in any registry, so their pods could not start";
const NO_BINDINGS = 'users would get other names or groups, which their RBAC bindings do not match';
const OWN_KEYS = 'garboard issues, renews and rotates only its own certificates, and the other side trusts only those';
const LOST_ADDRESSES = 'Services may become unreachable at addresses where they are reachable now';
const OTHER_API = "it would no longer use this cluster's API servers in the way that garboard set up";

/** Providers are compared by their place in the list. The first has the waivers' names of `oidc`, whichever key it is under. */
function oidcGuards(index: number): Guard[] {
  const provider = index === 0 ? 'apiServer.oidc' : `apiServer.oidcProviders.${index}`;
  const oidc = (key: string, field: string, effect: string, options: Options = {}): Guard[] =>
    consent('', effect, { key: `${provider}.${key}`, field: `jwt.${index}.${field}`, when: staysSet, ...options });
  return [
    oidc(
      'issuerUrl',
      'issuer.url',
      'users of the current provider would lose access, and users of the new provider would get their permissions',
    ),
    oidc('clientId', 'issuer.audiences', 'the tokens that users get now would stop working'),
    oidc('usernameClaim', 'claimMappings.username.claim', NO_BINDINGS),
    oidc('prefix', 'claimMappings.username.prefix', NO_BINDINGS),
    // One waiver covers both, since the groups' prefix follows the users' unless it is set.
    oidc('prefix', 'claimMappings.groups.prefix', NO_BINDINGS),
    oidc('groupsClaim', 'claimMappings.groups.claim', NO_BINDINGS, {
      unset: ({ file }) => (valueAt(file, ['jwt', index]) ? '' : undefined),
      when: (was, now) => Boolean(was) && now !== undefined,
    }),
    warning('', 'its users can no longer log in', {
      key: provider,
      field: `jwt.${index}.issuer.url`,
      when: (_was, now) => now === undefined,
    }),
  ].flat();
}

const apiServer = [
  fixed('etcd-prefix', NO_DATA, { unset: '/registry' }),
  fixed('etcd-servers-overrides', NO_DATA),
  fixed('storage-backend', NO_DATA, { unset: 'etcd3' }),
  consent('storage-media-type', 'objects would be stored in a format that garboard has not been tested with', {
    unset: 'application/vnd.kubernetes.protobuf',
  }),
  consent('emulated-version', 'objects that are stored in a newer API version could no longer be read'),
  consent('runtime-config', 'the objects of an API that is disabled can no longer be read', {
    when: either(gains(/=(0|f|false)$/i), loses(/^[^=]*(=(1|t|true)?)?$/i)),
  }),
  consent('etcd-cafile etcd-certfile etcd-keyfile', OWN_KEYS, UNDO),
  consent('egress-selector-config-file', 'it decides how the API server reaches etcd and the kubelets', UNDO),
  warning('etcd-compaction-interval', "without compaction etcd's database grows until etcd refuses writes", {
    when: (_was, now) => /^0+[a-z]*$/.test(now ?? ''),
  }),

  fixed(
    `${ISSUER} service-account-key-file service-account-signing-key-file service-account-signing-endpoint`,
    NO_TOKENS,
  ),
  fixed('api-audiences', NO_TOKENS, {
    ...AUDIENCES,
    when: (was, now) => !itemsOf(was).some((audience) => itemsOf(now).includes(audience)),
  }),
  consent('api-audiences', 'tokens for an audience that is removed stop working', { ...AUDIENCES, when: loses(/./) }),
  consent('service-account-lookup', 'tokens that were deleted would work again', { when: leaves(TRUE) }),
  warning('service-account-jwks-uri', "outside services that check pods' tokens will look for the keys elsewhere"),
  ...Array.from({ length: MAX_OIDC_PROVIDERS }, (_, index) => oidcGuards(index)),
  warning(
    'token-auth-file authentication-token-webhook-config-file enable-bootstrap-token-auth',
    'those who log in that way may no longer be able to',
    { when: wasSet },
  ),
  consent(
    'requestheader-client-ca-file requestheader-allowed-names requestheader-username-headers requestheader-group-headers requestheader-extra-headers-prefix',
    'it decides who may authenticate on behalf of other users, and extension API servers depend on it',
    UNDO,
  ),
  consent(
    'proxy-client-cert-file proxy-client-key-file kubelet-certificate-authority kubelet-client-certificate kubelet-client-key',
    OWN_KEYS,
    UNDO,
  ),
  consent('kubelet-preferred-address-types', 'logs and exec need an address that the API server can reach', UNDO),
  consent('tls-sni-cert-key', 'clients that trust the current certificate for those names would refuse the API'),
  warning('endpoint-reconciler-type', 'it decides which API servers pods reach'),

  fixed('authorization-mode', 'the permissions of every Node, pod and user come from the Node and RBAC authorizers', {
    when: either(loses(/^(Node|RBAC)$/), gains(/^Always/)),
  }),
  consent('authorization-mode', 'what the removed authorizer allows or denies would no longer apply', {
    when: loses(/^(?!Always)/),
  }),
  warning('authorization-mode', 'it decides who may do what'),
  consent('authorization-config', 'it replaces the authorizers that grant all permissions'),
  consent('authorization-policy-file authorization-webhook-config-file', 'it decides who may do what', {
    when: staysSet,
  }),

  fixed('enable-admission-plugins', 'the API would refuse all writes', { ...ENABLE, when: gains(/^AlwaysDeny$/) }),
  fixed('enable-admission-plugins', 'without NodeRestriction a Node may modify other Nodes', {
    ...ENABLE,
    when: loses(/^NodeRestriction$/),
  }),
  consent('enable-admission-plugins', NO_IMAGES, { ...ENABLE, when: gains(/^(AlwaysPullImages|ImagePolicyWebhook)$/) }),
  consent('disable-admission-plugins', "the cluster's identities and their limits depend on that plug-in", {
    ...DISABLE,
    when: gains(NEEDED_PLUGINS),
  }),
  warning('disable-admission-plugins', 'requests that this plug-in rejects now will be admitted', {
    ...DISABLE,
    when: gains(/./),
  }),
  warning(
    'admission-control-config-file',
    'pods that are rejected now may be admitted, and running pods may be rejected when they are recreated',
    {
      key: 'apiServer.podSecurity',
    },
  ),
  warning(
    'allow-privileged',
    'privileged pods, such as those of a pod network or a storage driver, cannot be recreated',
    {
      key: 'apiServer.allowPrivileged',
      when: leaves(TRUE),
    },
  ),
];

const etcd = [
  consent(
    'client-cert-allowed-hostname client-crl-file peer-cert-allowed-cn peer-cert-allowed-hostname peer-crl-file',
    'etcd could reject connections from the API servers, garboard or its own members',
    UNDO,
  ),
  fixed('listen-client-http-urls', 'garboard could no longer reach etcd on its client port', UNDO),
  consent('unsafe-no-fsync', 'a power cut would lose writes that etcd has acknowledged', { when: leaves(FALSE) }),
  consent(
    'experimental-peer-skip-client-san-verification peer-skip-client-san-verification',
    "any holder of a certificate from etcd's CA could act as a member",
    { when: leaves(FALSE) },
  ),
  warning('cipher-suites tls-min-version tls-max-version', 'etcd clients that do not support it cannot connect', UNDO),
  warning('max-request-bytes max-txn-ops', 'objects over that limit can no longer be written'),
];

const controllers = [
  consent('master', OTHER_API, UNDO),
  consent(
    'leader-elect-resource-lock leader-elect-resource-name leader-elect-resource-namespace',
    'the component has permissions only for its own lease, and does nothing without a lease',
    UNDO,
  ),
  warning(
    'leader-elect',
    'without leader election, the component is active on every control-plane host at the same time',
    { when: leaves(TRUE) },
  ),
  consent(
    'authentication-kubeconfig authorization-kubeconfig authorization-always-allow-paths client-ca-file requestheader-client-ca-file',
    'it decides who may call the component',
    UNDO,
  ),
];

const SIGNER = '-certificatesigningrequest-signing-controller';
const signerFlags = ['', 'kube-apiserver-client-', 'kubelet-client-', 'kubelet-serving-', 'legacy-unknown-'].flatMap(
  (signer) => [`cluster-signing-${signer}cert-file`, `cluster-signing-${signer}key-file`],
);

const controllerManager = [
  ...controllers,
  fixed('service-account-private-key-file', 'the API server would not accept the tokens that it signs', UNDO),
  fixed(
    'use-service-account-credentials',
    'the controllers have their permissions only under their own service accounts',
    UNDO,
  ),
  consent('root-ca-file', 'pods verify the API server against it', UNDO),
  consent(signerFlags.join(' '), 'the cluster may not trust the certificates that it signs', UNDO),
  consent('controllers', 'the cluster depends on controllers that would no longer run', {
    unset: '*',
    when: (was, now) =>
      gains(new RegExp(`^(?!${SIGNER}$)-`))(was, now) || (!itemsOf(now).includes('*') && loses(/^[^-]/)(was, now)),
  }),
  warning('controllers', 'certificates that were issued through the API can no longer be renewed', {
    key: 'apiServer.signRequests',
    when: gains(new RegExp(`^${SIGNER}$`)),
  }),
  fixed('node-cidr-mask-size-ipv6 cidr-allocator-type', 'every Node already has its pod CIDR', UNDO),
  consent('cloud-provider cluster-name', "the cloud's load balancers and volumes are identified by it"),
  warning('legacy-service-account-token-clean-up-period', 'tokens that were unused for that long are deleted'),
];

const OPEN_KUBELET = 'it decides who may read and run commands in the pods of a Node';
const NO_KUBELET = 'the API server could no longer reach the kubelet, for logs and exec';
const NO_PODS = 'the kubelet would no longer find the pods that run, and would kill them';

const kubelet = [
  consent('anonymous-auth', OPEN_KUBELET, { when: leaves(FALSE) }),
  consent('authentication-token-webhook', OPEN_KUBELET, { when: leaves(TRUE) }),
  consent('authorization-mode', OPEN_KUBELET, { when: leaves(/^Webhook$/) }),
  consent('client-ca-file', OPEN_KUBELET, { field: 'authentication.x509.clientCAFile', ...UNDO }),
  consent('read-only-port', 'anyone could read the pods of a Node', { field: 'readOnlyPort', when: leaves(/^0$/) }),
  consent('tls-cert-file tls-private-key-file bootstrap-kubeconfig', OWN_KEYS, UNDO),
  consent('rotate-certificates rotate-server-certificates', OWN_KEYS, { when: leaves(FALSE) }),
  consent('config-dir', "its files override garboard's configuration, and bypass these checks", UNDO),
  consent('port', NO_KUBELET, { when: leaves(/^10250$/) }),
  consent('address', NO_KUBELET, { field: 'address', when: (_was, now) => /^(127\.|::1$)/.test(now ?? '') }),
  consent('enable-server', NO_KUBELET, { field: 'enableServer', when: leaves(TRUE) }),
  warning('enable-debugging-handlers', 'logs and exec stop working', {
    field: 'enableDebuggingHandlers',
    when: leaves(TRUE),
  }),
  fixed('container-runtime-endpoint', NO_PODS, { field: 'containerRuntimeEndpoint' }),
  fixed('cgroup-driver', NO_PODS, { field: 'cgroupDriver' }),
  consent('cgroup-root', NO_PODS, { field: 'cgroupRoot', unset: '/' }),
  consent('cgroups-per-qos', NO_PODS, { field: 'cgroupsPerQOS', unset: 'true' }),
  consent('image-service-endpoint', NO_IMAGES, { field: 'imageServiceEndpoint', when: leaves(/^$/) }),
  consent('', NO_IMAGES, {
    field: 'imagePullCredentialsVerificationPolicy',
    when: leaves(/^NeverVerify(PreloadedImages)?$/),
  }),
  warning('', `without localhost/garboard/* in it, ${NO_IMAGES}`, {
    field: 'preloadedImagesVerificationAllowlist',
    when: loses(/^localhost/),
  }),
  warning('image-credential-provider-config', 'images that need its credentials may no longer be pulled', {
    when: wasSet,
  }),
  fixed('cluster-domain', 'CoreDNS and every running pod use the current domain', { field: 'clusterDomain', ...UNDO }),
  warning('cluster-dns', 'new pods cannot resolve names unless a DNS server runs at that address', {
    field: 'clusterDNS',
  }),
  consent('cloud-provider', 'a cloud controller initializes a Node only when the Node registers'),
  warning('provider-id', 'a Node keeps the ID that it registered with', { field: 'providerID', when: wasSet }),
  consent('register-node', 'a Node that is deleted or new would never register', { when: leaves(TRUE) }),
  consent('enable-controller-attach-detach', 'volumes that are attached would lose their owner', {
    field: 'enableControllerAttachDetach',
    unset: 'true',
  }),
  warning('volume-plugin-dir', 'volumes of the drivers in the old folder no longer mount', {
    field: 'volumePluginDir',
  }),
  warning('pod-manifest-path', 'the static pods of the old folder are stopped', {
    field: 'staticPodPath',
    when: wasSet,
  }),
  warning('', 'the logs of running pods stay in the old folder', { field: 'podLogsDir', unset: '/var/log/pods' }),
];

const kubeProxy = [
  consent('master', OTHER_API, UNDO),
  fixed('cleanup', "it deletes every Service's rules", { when: leaves(FALSE) }),
  consent('cluster-cidr', 'traffic from pods to Services would be treated as external traffic', UNDO),
  warning('nodeport-addresses', LOST_ADDRESSES, {
    when: either(wasUnset, loses(/./)),
    own: /^([^,/]+\/(32|128)(,|$))*$/,
  }),
  warning('detect-local-mode', LOST_ADDRESSES),
];

/** Of several guards for one setting, the first that applies to a change decides. garboard owns containerd's flags. */
export const GUARDS: Record<Exclude<ComponentName, 'containerd'>, Guard[]> = {
  apiServer: apiServer.flat(),
  etcd: etcd.flat(),
  controllerManager: controllerManager.flat(),
  scheduler: controllers.flat(),
  kubelet: kubelet.flat(),
  kubeProxy: kubeProxy.flat(),
};

export function valueOf({ flag, field, unset }: Guard, config: Config): Value {
  const path = field?.split('.').map((step) => (/^\d+$/.test(step) ? Number(step) : step));
  const inFile = (path && valueAt(config.file, path)) as string | number | boolean | string[] | undefined;
  const value = (flag === undefined ? undefined : config.flags[flag]) ?? inFile?.toString();
  return value ?? (typeof unset === 'function' ? unset(config) : unset);
}
