/** What a cluster's users rely on, so that a difference in it is named before all else. In the order of the report. */
export const LOSSES = [
  'identities',
  'authorization',
  'admission',
  'encryption',
  'audit',
  'pod network',
  'ingress',
] as const;

export type Loss = (typeof LOSSES)[number];

/** Matched against a setting's name in lower case, with `_` between its words. The first match counts. */
const BY_NAME: [Loss, RegExp][] = [
  ['encryption', /encrypt|wireguard|ipsec|(^|_)kms(_|$)/],
  ['authorization', /authorization|rbac|(^|_)abac|keystone_auth_default_policy/],
  [
    'identities',
    /oidc|identity_provider|authentication|htpasswd|ldap|(basic|token|keystone|anonymous)_auth|service_account_issuer/,
  ],
  ['admission', /admission|pod_?security|event_rate_limit|default_node_selector|project_request|allow_priv/],
  ['audit', /audit_(\w+_)?(policy|webhook)/],
  [
    'pod network',
    /^(?!.*_(tag|version|image|repo)$)(.*_)?(calico|cilium|canal|flannel|weave|kube_?router|kube_ovn|multus|network_policy)(_|$)/,
  ],
];

/** Keys whose value works differently from the source whenever the report has a remark on it. */
const BY_KEY = new Map<string | undefined, Loss>([
  ['network.driver', 'pod network'],
  ['apiServer.oidc.usernameClaim', 'identities'],
  ['apiServer.oidc.groupsPrefix', 'identities'],
  ['ingress', 'ingress'],
]);

export function lossOfDropped(name: string): Loss | undefined {
  const words = name
    .replace(/([a-z])([A-Z])/g, '$1_$2')
    .replace(/[^A-Za-z0-9]+/g, '_')
    .toLowerCase();
  return BY_NAME.find(([, pattern]) => pattern.test(words))?.[0];
}

/** An inventory often has settings for every plugin. Those without a preset have become the built-in network. */
export function isForOtherNetwork(name: string, driver: string | undefined): boolean {
  const [, preset, other] = /(calico|cilium|flannel)|(canal|weave|kube_?router|kube_ovn)/i.exec(name) ?? [];
  return preset ? preset.toLowerCase() !== driver : other !== undefined && driver !== 'builtin';
}

export const lossOfChanged = (key: string | undefined): Loss | undefined => BY_KEY.get(key);
