import type { ApiAccess } from './api-access.ts';

// What garboard tells the daemon's job `network`, and what that reports back.

/** It outlasts a restart of the daemon, and not a reboot. */
export const NETWORK_RUNTIME = '/run/garboard-network';
const NETWORK_STATE = '/var/lib/garboard-network';
export const SAVED_GUARD = `${NETWORK_STATE}/guard.nft`;
export const CNI_GATE_SOCKET = `${NETWORK_RUNTIME}/cni.sock`;
/** The CNI plug-in that holds a pod's start until its policies are loaded. */
export const CNI_GATE = 'garboard-policy';
export interface NetworkSettings {
  name: string;
  /** Where it writes the host's uptime and its report, every few seconds. */
  heartbeat: string;
  /** For the Nodes, and nothing else. Absent on a host that has only a firewall to keep. */
  access?: ApiAccess;
  /** The cluster's pod ranges, and so its address families. */
  podRanges: string[];
  guard: GuardSettings;
  /** With the built-in network. */
  routes?: RouteSettings;
  /** On a Node: its address, and the ranges of the Services. */
  services?: { ip: string; ranges: string[] };
  masquerades: boolean;
  /** On a Node whose pods are on a bridge. Without `access`, policies are off. */
  policy?: { access?: ApiAccess };
  /** NodePorts must answer at `movingAddresses` whenever this host has them. */
  kubeProxy?: { mode: 'nftables' | 'iptables'; metricsAddress: string; movingAddresses: string[] };
  firewallUnit: string;
}

export interface RouteSettings {
  ip: string;
  backend: 'vxlan' | 'host-gw';
  port: number;
  mtu?: number;
}

/** One port, or `first-last`. */
export interface PortSpec {
  protocol: 'tcp' | 'udp';
  ports: string;
}

export interface GuardSettings {
  /** The cluster's hosts that the Nodes in the API may not tell of. */
  otherHosts: string[];
  /** This host's ports that only the cluster's hosts may reach, and `alsoFrom`. */
  closed: (PortSpec & { alsoFrom: string[] })[];
  /** The pod network's UDP port. No pod may send to it. */
  tunnelPort?: number;
  /** Nothing that a Node forwards may reach these, or a pod would get there under its Node's address. */
  storage: (PortSpec & { ip: string })[];
  /** Addresses that belong to Services, at which the host's own ports must not answer. */
  serviceAddresses: string[];
  /** What is let past the default of another firewall, such as ufw. Absent where the pod network sees to that. */
  passes?: { listeners: PortSpec[]; vrrp: boolean };
}

export const NETWORK_PARTS = [
  'api',
  'routes',
  'masquerading',
  'guard',
  'policies',
  'services',
  'service-route',
  'host-ports',
  'firewall',
  'other-firewalls',
  'probe',
] as const;
export type NetworkPart = (typeof NETWORK_PARTS)[number];

/** `small-only`: full-size packets are lost. */
export const PEER_FAULTS = ['none', 'small-only'] as const;
export type PeerFault = (typeof PEER_FAULTS)[number];

export interface NetworkReport {
  /** Why each part that is not in place is not. */
  faults: Partial<Record<NetworkPart, string>>;
  /** The Nodes, of those that it asks, whose pod address does not answer. */
  peers: Record<string, PeerFault>;
  /** For how long its own pod address has been there for others to ask. */
  probeSeconds?: number;
}
/** A bit that kube-proxy and the CNI plug-ins leave free. One rule in another firewall accepts what has it. */
export const PASS_MARK = 0x10;
