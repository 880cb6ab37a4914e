import { type Role, STORAGE_ROLES, type StorageRole } from '../schema/roles.ts';
import { familyOf, rangesOf } from '../util/ip.ts';
import { perObject } from '../util/memo.ts';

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
  keepalived: { apt: 'keepalived', dnf: 'keepalived' },
  'mkfs.ext4': { apt: 'e2fsprogs', dnf: 'e2fsprogs' },
  'ca-certificates': { apt: 'ca-certificates', dnf: 'ca-certificates' },
  apparmor_parser: { apt: 'apparmor', dnf: 'apparmor-parser' },
  'mount.nfs': { apt: 'nfs-common', dnf: 'nfs-utils' },
  'ganesha.nfsd': { apt: 'nfs-ganesha', dnf: 'nfs-ganesha' },
  'ganesha/libfsalvfs.so': { apt: 'nfs-ganesha-vfs', dnf: 'nfs-ganesha-vfs' },
  glusterfs: { apt: 'glusterfs-client', dnf: 'glusterfs-fuse' },
  glusterd: { apt: 'glusterfs-server', dnf: 'glusterfs-server' },
} as const satisfies Record<string, Record<PackageManager, string>>;

export type OsTool = keyof typeof OS_PACKAGES;

export const ALL_TOOLS = Object.keys(OS_PACKAGES) as OsTool[];
export const NODE_TOOLS: OsTool[] = ['tar', 'haproxy', 'jq', 'ip', 'nft', 'iptables', 'modprobe', 'libseccomp.so.2'];
export const BALANCER_TOOLS: OsTool[] = ['haproxy', 'keepalived', 'ip'];

const GLUSTER_TOOLS = { server: ['glusterd', 'glusterfs'], client: ['glusterfs'] } satisfies Record<string, OsTool[]>;

/** For a host with that role, and for every Node of a site that has such a host. */
export const STORAGE_TOOLS: Record<StorageRole, Record<'server' | 'client', OsTool[]>> = {
  nfs: { server: ['ganesha.nfsd', 'ganesha/libfsalvfs.so'], client: ['mount.nfs'] },
  glusterfs: GLUSTER_TOOLS,
  'glusterfs-registry': GLUSTER_TOOLS,
};

export const storageRolesOf = perObject((hosts: readonly { roles: readonly Role[] }[]): StorageRole[] =>
  STORAGE_ROLES.filter((role) => hosts.some(({ roles }) => roles.includes(role))),
);

/** Storage's packages are large, so a bundle has only those of the site's roles. */
export function bundledToolsOf(roles: StorageRole[]): OsTool[] {
  const toolsOf = (role: StorageRole): OsTool[] => Object.values(STORAGE_TOOLS[role]).flat();
  return ALL_TOOLS.filter(
    (tool) => roles.flatMap(toolsOf).includes(tool) || !STORAGE_ROLES.flatMap(toolsOf).includes(tool),
  );
}

/** Each with the path that shows it is there, be it loaded or built in. */
export const KERNEL_MODULES = { overlay: '/sys/module/overlay', br_netfilter: '/proc/sys/net/bridge' };

/** Under SELinux, each may otherwise use only the ports of its usual work. */
export const SELINUX_SWITCHES = { haproxy: 'haproxy_connect_any', keepalived: 'keepalived_connect_any' };

const IPV6_SYSCTLS = ['net.ipv6.conf.all.forwarding', 'net.bridge.bridge-nf-call-ip6tables'];

/** The switches that a Node needs on. */
export const sysctlsOf = ({ pods }: { pods: string }): string[] => [
  'net.ipv4.ip_forward',
  'net.bridge.bridge-nf-call-iptables',
  ...(rangesOf(pods).map(familyOf).includes(6) ? IPV6_SYSCTLS : []),
];

/** kube-proxy's nftables mode needs it. */
export const OLDEST_KERNEL = '5.13.0';
