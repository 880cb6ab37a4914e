import { dnsServiceIp, ipsOf } from '../../cluster/addresses.ts';
import { entriesOf } from '../../cluster/host-settings.ts';
import { labelsOf, layersOf, taintsOf } from '../../cluster/node-layers.ts';
import {
  ARTIFACTS,
  CONTAINERD_SOCKET,
  FLANNEL_CNI,
  GATED_FLANNEL_CNI,
  KUBELET_CONFIG,
  KUBELET_CONFIG_LINK,
  STATIC_PODS,
} from '../../cluster/paths.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import { siteFlags } from '../../render/component-flags.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { applyEdits } from '../../render/edits/apply.ts';
import { keyPair, kubeconfigFiles, linkFile, NOTICE, program, textFile, toYaml } from '../../render/files.ts';
import { CONTROL_PLANE_TAINT, isTainted } from '../../render/node.ts';
import { dropIn, labelAsProgram, NO_PROXY, unitFile } from '../../render/unit-file.ts';
import { KUBELET_DATA } from '../../schema/default-folders.ts';
import type { NodeLayer } from '../../schema/node-schema.ts';
import { isNode } from '../../schema/roles.ts';
import type { Site } from '../../schema/site.ts';
import { merged } from '../../util/json.ts';
import { needsOf } from '../../versions/minors.ts';
import { LOCAL_API_PORT, LOCAL_API_URL, LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import {
  ADOPTED_NOTE,
  defaultReservations,
  defaultShutdown,
  defaultStatusReports,
  inhibitDelayFiles,
  limitsOf,
  STRICT_DEFAULTS_NOTE,
} from './defaults.ts';
import raiseLimitsScript from './raise-limits.sh?raw';

export const KUBELET_PORT = 10250;
export const PEER_PORT = 7454;
const HEALTH_PORT = 10248;
const RAISE_LIMITS = `${ARTIFACTS}/raise-limits.sh`;

export const kubelet: Component = {
  docs: { hosts: 'Nodes', job: "Kubernetes' node agent" },
  runsOn: isNode,
  files: renderKubelet,
  unit: {
    name: 'kubelet',
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, 'containerd'],
    probe: () => loopbackProbe(HEALTH_PORT, '/healthz'),
    restartsWhen: 'unhealthy',
    affectsReadiness: true,
    takesUp: () => [
      { certificate: 'kubelet-client', by: 'reconnecting', port: LOCAL_API_PORT },
      { certificate: 'kubelet', by: 'restart', port: KUBELET_PORT },
    ],
    teardown: { afterStop: 'rm -f /etc/systemd/logind.conf.d/99-kubelet.conf' },
  },
  ports: () => [
    { what: 'the kubelet', protocol: 'tcp', port: KUBELET_PORT, clients: 'cluster' },
    loopbackPort("the kubelet's health checks", HEALTH_PORT),
    {
      what: 'binaries for other Nodes, during a run',
      protocol: 'tcp',
      port: PEER_PORT,
      clients: 'cluster',
      isOptional: true,
    },
  ],
};

function renderKubelet(cluster: ClusterSpec, host: HostSpec): Part {
  const [kubeconfig, credential, ca] = kubeconfigFiles(cluster, host, 'kubelet', LOCAL_API_URL);
  const [cert, key] = keyPair(cluster, host, 'kubelet');
  const { kubernetes } = cluster.versions;
  const layers = layersOf(cluster, host);
  const taints = [...(isTainted(host) ? [CONTROL_PLANE_TAINT] : []), ...taintsOf(layers)];
  const { clusterDNS, ...reserved } = editableSettings(cluster, layers);
  const unedited = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile: ca.path } },
    authorization: { mode: 'Webhook' },
    tlsCertFile: cert.path,
    tlsPrivateKeyFile: key.path,
    healthzPort: HEALTH_PORT,
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    cgroupDriver: 'systemd',
    clusterDNS,
    clusterDomain: cluster.dns.domain,
    resolvConf: host.resolvConf,
    // The host may swap and pods may not, so swap that returns at a reboot cannot stop the kubelet.
    failSwapOn: false,
    ...(!host.cgroupV2 && needsOf(kubernetes).refusesCgroupV1ByDefault && { failCgroupV1: false }),
    ...(taints.length > 0 && { registerWithTaints: taints }),
    ...(entriesOf(layers, 'staticPods').length > 0 && { staticPodPath: STATIC_PODS }),
    ...defaultStatusReports(cluster, layers),
    ...defaultShutdown(cluster, layers),
    ...(merged(defaultReservations(cluster, host, layers), reserved) as object),
  };
  // Validation has passed the edits for the site's version. On the way up to it, a field that is too new waits.
  const edits = layers.flatMap((layer) => layer.edits ?? []);
  const settings = applyEdits(unedited, edits, kubernetes).config;
  const config = textFile(
    KUBELET_CONFIG,
    NOTICE +
      (cluster.hasStrictDefaults ? STRICT_DEFAULTS_NOTE : cluster.wasAdopted ? ADOPTED_NOTE : '') +
      toYaml(settings),
  );
  const labels = Object.entries(labelsOf(layers).static).map(([name, value]) => `${name}=${value}`);
  const { kubeletDir } = cluster.nodes;
  const unit = unitFile('kubelet', {
    description: 'Kubernetes node agent',
    isPrivate: true,
    after: ['containerd', LOCAL_LOAD_BALANCER_UNIT],
    unit: kubeletDir === KUBELET_DATA ? [] : [`RequiresMountsFor=${kubeletDir}`],
    flags: {
      config: config.path,
      kubeconfig: kubeconfig.path,
      'hostname-override': host.name,
      'node-ip': ipsOf(host).join(','),
      'root-dir': kubeletDir === KUBELET_DATA ? undefined : kubeletDir,
      'cloud-provider': cluster.cloudProvider && 'external',
      v: cluster.logLevel,
      ...siteFlags(cluster, 'kubelet'),
      'node-labels': [cluster.components.kubelet.args['node-labels'], ...labels].filter(Boolean).join(',') || undefined,
    },
  });
  const raising = ['-/bin/bash', RAISE_LIMITS, ...limitsOf(layers).map((limit) => limit.join('='))];
  return {
    inputs: [
      unit,
      ...program(cluster, host, 'kubernetes', 'kubelet'),
      config,
      linkFile(KUBELET_CONFIG_LINK, config.path),
      kubeconfig,
      credential,
      ca,
      cert,
      key,
    ],
    extras: [
      dropIn('kubelet', [
        '[Service]',
        NO_PROXY,
        `ExecStartPre=${raising.join(' ')}`,
        labelAsProgram('kubelet'),
        ...flannelHold(cluster),
      ]),
      textFile(RAISE_LIMITS, raiseLimitsScript, 0o755),
      ...inhibitDelayFiles(settings),
      ...(host.kubectl ? program(cluster, host, 'kubernetes', 'kubectl') : []),
    ],
  };
}

/** On a new Node, Flannel could write its CNI file before the daemon runs, and pods would then start with no policies. */
const flannelHold = ({ network }: ClusterSpec): string[] =>
  network.driver === 'flannel' && network.policy
    ? [`ExecStartPre=/bin/sh -c "[ -e ${FLANNEL_CNI} ] || install -D -m 644 /dev/null ${GATED_FLANNEL_CNI}"`]
    : [];

/** The lists and maps of the configuration that edits may build on. */
export function editableSettings(site: Pick<Site, 'dns' | 'network'>, layers: NodeLayer[]): Record<string, unknown> {
  const reserved = (['kube', 'system'] as const).flatMap((who) => {
    const last = (what: 'cpu' | 'memory'): number | undefined =>
      layers.map((layer) => layer.reserved?.[who]?.[what]).findLast((amount) => amount !== undefined);
    const [cpu, memory] = [last('cpu'), last('memory')];
    const amounts = { ...(cpu && { cpu: `${Math.round(cpu * 1000)}m` }), ...(memory && { memory: String(memory) }) };
    return cpu || memory ? [[`${who}Reserved`, amounts] as const] : [];
  });
  return { clusterDNS: [dnsServiceIp(site)], ...Object.fromEntries(reserved) };
}
