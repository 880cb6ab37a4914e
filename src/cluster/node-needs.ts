export type PackageManager = 'apt' | 'dnf';

/** What garboard looks for on a host, a program or a library, and the package that brings it. */
export const OS_PACKAGES = {
  age: { apt: 'age', dnf: 'age' },
  tar: { apt: 'tar', dnf: 'tar' },
  curl: { apt: 'curl', dnf: 'curl' },
  haproxy: { apt: 'haproxy', dnf: 'haproxy' },
  jq: { apt: 'jq', dnf: 'jq' },
  ip: { apt: 'iproute2', dnf: 'iproute' },
  nft: { apt: 'nftables', dnf: 'nftables' },
  iptables: { apt: 'iptables', dnf: 'iptables-nft' },
  modprobe: { apt: 'kmod', dnf: 'kmod' },
  'libseccomp.so.2': { apt: 'libseccomp2', dnf: 'libseccomp' },
} as const satisfies Record<string, Record<PackageManager, string>>;

export type OsTool = keyof typeof OS_PACKAGES;

export const ALL_TOOLS = Object.keys(OS_PACKAGES) as OsTool[];
/** age is wanted only where backups are encrypted. */
export const NODE_TOOLS = ALL_TOOLS.filter((tool) => tool !== 'age');
export const ETCD_TOOLS: OsTool[] = ['curl'];

/** Each with the path that shows it is there, be it loaded or built in. */
export const KERNEL_MODULES = { overlay: '/sys/module/overlay', br_netfilter: '/proc/sys/net/bridge' };

export const SYSCTLS = { 'net.ipv4.ip_forward': '1', 'net.bridge.bridge-nf-call-iptables': '1' };

/** kube-proxy's nftables mode needs it. */
export const OLDEST_KERNEL = '5.13.0';
