import { httpsUrl, ipsOf } from '../../cluster/addresses.ts';
import type { ApiAccess } from '../../cluster/daemon/api-access.ts';
import { CNI_GATE, NETWORK_RUNTIME, type NetworkSettings, SAVED_GUARD } from '../../cluster/daemon/network-daemon.ts';
import { enforcesPolicies, hasBridge } from '../../cluster/network.ts';
import { NFTABLES, osPackage } from '../../cluster/packages.ts';
import { CNI_BIN, PKI } from '../../cluster/paths.ts';
import type { Settings } from '../../cluster/settings.ts';
import type { UnitName } from '../../cluster/units.ts';
import { DAEMON_USERS } from '../../cluster/users.ts';
import type { Component, HostIdentity } from '../../render/component.ts';
import { daemonProgram, settingsPathOf } from '../../render/daemon.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, keyPair, textFile } from '../../render/files.ts';
import { clusterRole, clusterRoleBinding } from '../../render/rbac.ts';
import { shareWithConfinedTools, unitFile } from '../../render/unit-file.ts';
import { isEtcd, isNode, isStorage } from '../../schema/roles.ts';
import { rangesOf } from '../../util/ip.ts';
import { jsonText } from '../../util/json.ts';
import { unique } from '../../util/lists.ts';
import { FIREWALL_UNIT } from '../firewall/firewall.ts';
import { metricsAddressOf, nodePortAddressesOf } from '../kube-proxy/kube-proxy.ts';
import { LOCAL_API_URL, LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import { tunnelPort, VXLAN_PORT } from '../network-addon/network-addon.ts';
import gateScript from './cni-gate.sh?raw';
import { guardSettings, listenersOn } from './guard.ts';
import teardown from './teardown.sh?raw';

export const ROUTES_UNIT = 'garboard-routes';
const RULES_UNIT = 'garboard-rules';
/** A Node that has it enforces policies. */
export const POLICY_CERTIFICATE = `${PKI}/policy.crt`;

const heartbeatOf = (unit: UnitName): string => `/run/${unit}/ready`;
export const NETWORK_UNITS: UnitName[] = [ROUTES_UNIT, RULES_UNIT];
export const NETWORK_HEARTBEATS = NETWORK_UNITS.map(heartbeatOf);
export const NETWORK_SETTINGS = settingsPathOf('network');

const hasRoutes = (host: HostIdentity, site: Settings): boolean => isNode(host) && site.network.driver === 'builtin';

/** Any other host needs the daemon only if it has rules to keep. */
const hasRules = (host: HostIdentity, site: Settings): boolean =>
  isNode(host) ||
  (site.firewall?.driver !== 'none' &&
    (site.firewall !== undefined || isStorage(host) || (isEtcd(host) && site.monitoring !== undefined)));

const reader = (user: string, rules: object[]): Component['objects'] => [
  clusterRole(
    user,
    rules.map((rule) => ({ ...rule, verbs: ['list', 'watch'] })),
  ),
  clusterRoleBinding(user, user, { kind: 'User', name: user }),
];

export const routes: Component = {
  docs: {
    hosts: 'Nodes, with the `builtin` network',
    job: '[the daemon](network.md#the-daemon), for the pod network, its policies and the repair of rules',
  },
  runsOn: hasRoutes,
  files: (cluster, host, neighbours) => renderNetwork(ROUTES_UNIT, cluster, host, neighbours),
  unit: {
    name: ROUTES_UNIT,
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, 'kubelet'],
    probe: () => ({ kind: 'heartbeat', path: heartbeatOf(ROUTES_UNIT) }),
    affectsReadiness: true,
    teardown: { afterStop: teardown },
  },
  ports: ({ network }) => (network.backend === 'vxlan' ? [tunnelPort(VXLAN_PORT)] : []),
  // With this it waits for the objects, which are declared below.
  objects: [],
};

export const rules: Component = {
  docs: {
    hosts: 'other Nodes, and other hosts with storage, metrics or a `firewall`',
    job: 'the same daemon, without the pod network',
  },
  runsOn: (host, site) => hasRules(host, site) && !hasRoutes(host, site),
  files: (cluster, host, neighbours) => renderNetwork(RULES_UNIT, cluster, host, neighbours),
  unit: {
    name: RULES_UNIT,
    rollout: 'serial',
    after: ['api'],
    probe: () => ({ kind: 'heartbeat', path: heartbeatOf(RULES_UNIT) }),
    since: () => '0.3.0',
    teardown: { afterStop: teardown },
  },
  needs: [{ package: NFTABLES }],
  // With this it waits for the objects, which are declared below.
  objects: [],
};

/** The two units share it, so it must stay while either runs. */
export const nodeReader: Component = {
  docs: { hosts: 'hosts with the daemon', job: 'its right to read the Nodes' },
  runsOn: hasRules,
  // Node.js compiles as it runs. RHEL lets unconfined programs do that, and Debian only with this.
  needs: [{ selinuxBoolean: 'allow_execmem' }],
  objects: reader(DAEMON_USERS.routes, [{ apiGroups: [''], resources: ['nodes'] }]),
};

export const policyReader: Component = {
  docs: { hosts: 'Nodes that enforce NetworkPolicy', job: "the daemon's right to read what policies select" },
  runsOn: (host, site) => isNode(host) && enforcesPolicies(site),
  needs: [{ package: osPackage('conntrack', 'conntrack', 'conntrack-tools'), since: '0.3.0' }],
  objects: reader(DAEMON_USERS.policy, [
    { apiGroups: [''], resources: ['namespaces', 'pods'] },
    { apiGroups: ['networking.k8s.io'], resources: ['networkpolicies'] },
  ]),
};

/** Flannel writes its rules only as it starts, so the daemon keeps its own beside them. The chart's `flannel.args` can turn them off. */
function flannelMasquerades({ network }: Settings): boolean {
  const { args } = (network.chart?.values?.flannel ?? {}) as { args?: unknown };
  return !network.chart?.valuesFiles?.length && (!Array.isArray(args) || args.includes('--ip-masq'));
}

function renderNetwork(name: UnitName, cluster: ClusterSpec, host: HostSpec, neighbours: readonly Component[]): Part {
  const { network, api, apiServers } = cluster;
  const ca = authorityCert(cluster, 'cluster');
  const servers = isNode(host) ? [LOCAL_API_URL] : apiServers.map(({ ip }) => httpsUrl(ip, api.port));
  const credentials: DesiredFile[] = [];
  const accessAs = (certificate: 'routes' | 'policy'): ApiAccess => {
    const [cert, key] = keyPair(cluster, host, certificate);
    credentials.push(ca, cert, key);
    return { servers, ca: ca.path, cert: cert.path, key: key.path };
  };
  const isBuiltin = name === ROUTES_UNIT;
  const isBridged = isNode(host) && hasBridge(cluster);
  const enforces = enforcesPolicies(cluster) && !cluster.defersPolicies;
  const mode = cluster.components.kubeProxy.args['proxy-mode'] ?? network.proxyMode;
  const movingAddresses = nodePortAddressesOf(cluster, host).filter((address) => !ipsOf(host).includes(address));
  const guard = guardSettings(cluster, host, listenersOn(cluster, host, neighbours));
  const settings: NetworkSettings = {
    name: host.name,
    heartbeat: heartbeatOf(name),
    access: isNode(host) || guard.closed.length > 0 ? accessAs('routes') : undefined,
    podRanges: rangesOf(network.pods),
    guard,
    routes: isBuiltin
      ? { ip: host.ip, backend: network.backend, port: VXLAN_PORT, mtu: network.mtu ?? host.narrowedMtu }
      : undefined,
    services: isNode(host) ? { ip: host.ip, ranges: rangesOf(network.services) } : undefined,
    masquerades: isBuiltin || (isBridged && flannelMasquerades(cluster)),
    policy: isBridged ? { access: enforces ? accessAs('policy') : undefined } : undefined,
    kubeProxy:
      isNode(host) && (mode === 'nftables' || mode === 'iptables')
        ? { mode, metricsAddress: metricsAddressOf(cluster), movingAddresses }
        : undefined,
    firewallUnit: FIREWALL_UNIT,
  };
  const { command, inputs } = daemonProgram(cluster, host, 'network', settings);
  const unit = unitFile(name, {
    description: isBuiltin
      ? "The pod network, its policies, and the repair of this host's rules"
      : "Keeps this host's network rules",
    command,
    after: isNode(host) ? [LOCAL_LOAD_BALANCER_UNIT] : [],
    unit: ['After=nftables.service', 'Before=garboard-nfs.service garboard-glusterfs.service garboard-metrics.service'],
    service: [
      `RuntimeDirectory=${name}`,
      shareWithConfinedTools(NETWORK_RUNTIME),
      // So that what is closed is closed from the boot on, with or without the API. Under SELinux, nft may not open that file.
      `ExecStartPre=-/bin/sh -c "[ ! -e ${SAVED_GUARD} ] || cat ${SAVED_GUARD} | nft -f -"`,
      'OOMScoreAdjust=-999',
    ],
  });
  const gate = isBridged ? [textFile(`${CNI_BIN}/${CNI_GATE}`, gateScript, 0o755)] : [];
  return { inputs: [unit, ...inputs, ...unique(credentials)], extras: gate };
}

/** The settings that a host has, with its guard open to `ips` too. Undefined if it is already. */
export function settingsAdmitting(text: string, ips: string[]): DesiredFile | undefined {
  const settings = JSON.parse(text) as NetworkSettings;
  const { guard } = settings;
  if (ips.every((ip) => guard.otherHosts.includes(ip))) return undefined;
  const otherHosts = unique([...guard.otherHosts, ...ips]);
  return textFile(NETWORK_SETTINGS, jsonText({ ...settings, guard: { ...guard, otherHosts } }));
}
