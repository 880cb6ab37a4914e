const words = (text: string): string[] => text.trim().split(/\s+/);

const LISTS = words(`admission-control allowed-unsafe-sysctls api-audiences authorization-mode cluster-dns controllers
  cors-allowed-origins cpu-manager-policy-options disable-admission-plugins disabled-metrics enable-admission-plugins
  enforce-node-allocatable etcd-servers eviction-hard eviction-minimum-reclaim eviction-soft eviction-soft-grace-period
  feature-gates kube-reserved kubelet-preferred-address-types node-labels nodeport-addresses oidc-signing-algs
  qos-reserved requestheader-allowed-names requestheader-extra-headers-prefix requestheader-group-headers
  requestheader-uid-headers requestheader-username-headers runtime-config strict-transport-security-directives
  system-reserved tls-cipher-suites topology-manager-policy-options vmodule watch-cache-sizes`);

const SEPARATE = words(`oidc-required-claim reserved-memory service-account-issuer service-account-key-file
  tls-sni-cert-key`);

/**
 * What a component makes of a flag that is given several times: one `list`, as if there were commas between the values;
 * `separate` values, which no single flag can say; or the `last` value alone.
 */
export const repetitionOf = (flag: string): 'list' | 'separate' | 'last' =>
  LISTS.includes(flag) ? 'list' : SEPARATE.includes(flag) ? 'separate' : 'last';
