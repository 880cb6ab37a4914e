import { runsKubeProxy } from '../../cluster/network.ts';
import type { KubeObject } from '../../cluster/observed.ts';
import { FACTS, KUBELET_PORT, METRICS_PORT, NODE_EXPORTER_PORT } from '../../components/index.ts';
import { toYaml } from '../../render/files.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import { isControlPlane, isCore, isEtcd } from '../../schema/roles.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { hostPort } from '../../util/ip.ts';
import { alertsOf } from './alerts.ts';
import { accountOf, containerOf, manifestOf, UNPRIVILEGED, WATCH, workloadOf } from './workload.ts';

export const MONITORING = 'monitoring';
export const PROMETHEUS_PORT = 9090;
export const PROMETHEUS = 'prometheus';
export const CONFIG_ANNOTATION = 'garboard/config';
export const RELOADED = 'reloaded';

const CONFIG_MOUNT = { name: 'config', mountPath: '/config', readOnly: true };
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export const prometheus = (site: Site): AddonEntry => ({
  namespace: MONITORING,
  privileged: true,
  manifests: manifestOf([...serverOf(site), nodeExporterOf(site)]),
});

function scrapesOf({ hosts, api, network }: Site): object[] {
  const tls = { scheme: 'https', tls_config: { ca_file: `${ACCOUNT}/ca.crt` } };
  // Only for those that check it.
  const token = { authorization: { credentials_file: `${ACCOUNT}/token` } };
  // These are listed, so that they are still watched while the API is down.
  const on = (counts: (host: SiteHost) => boolean, port: number): object => ({
    static_configs: hosts
      .filter(counts)
      .map(({ name, ip }) => ({ targets: [hostPort(ip, port)], labels: { instance: name } })),
  });
  const onNodes = (port: number): object => ({
    kubernetes_sd_configs: [{ role: 'node' }],
    relabel_configs: [
      { source_labels: ['__address__'], regex: '(.*):\\d+', replacement: `\${1}:${port}`, target_label: '__address__' },
    ],
  });
  const behindProxy = (name: string, where: object): object => ({
    job_name: name,
    metrics_path: `/${name}/metrics`,
    ...tls,
    ...where,
  });
  return [
    behindProxy('etcd', on(isEtcd, METRICS_PORT)),
    { job_name: 'kube-apiserver', ...tls, ...token, ...on(isControlPlane, api.port) },
    behindProxy('kube-controller-manager', { ...token, ...on(isControlPlane, METRICS_PORT) }),
    behindProxy('kube-scheduler', { ...token, ...on(isControlPlane, METRICS_PORT) }),
    { job_name: 'kubelet', ...tls, ...token, ...onNodes(KUBELET_PORT) },
    { job_name: 'cadvisor', metrics_path: '/metrics/cadvisor', ...tls, ...token, ...onNodes(KUBELET_PORT) },
    ...(runsKubeProxy({ network }) ? [behindProxy('kube-proxy', onNodes(METRICS_PORT))] : []),
    behindProxy('garboard', on(isCore, METRICS_PORT)),
    behindProxy('node', onNodes(METRICS_PORT)),
  ];
}

function serverOf(site: Site): KubeObject[] {
  const { alertmanagers = [], volumeClaim, prometheus: own } = site.monitoring ?? {};
  const data = {
    'prometheus.yaml': toYaml({
      global: { scrape_interval: '15s', evaluation_interval: '15s', external_labels: { cluster: site.name } },
      rule_files: ['alerts.yaml'],
      alerting: { alertmanagers: [{ static_configs: [{ targets: alertmanagers }] }] },
      scrape_configs: scrapesOf(site),
    }),
    'alerts.yaml': toYaml({ groups: [{ name: 'garboard', rules: alertsOf(site) }] }),
  };
  const container = containerOf(
    {
      name: PROMETHEUS,
      image: 'quay.io/prometheus/prometheus',
      version: '3.5.0',
      args: ['--config.file=/config/prometheus.yaml', '--storage.tsdb.path=/data'],
      ports: [{ name: 'web', containerPort: PROMETHEUS_PORT }],
      readinessProbe: { httpGet: { path: '/-/ready', port: PROMETHEUS_PORT }, periodSeconds: 5, timeoutSeconds: 3 },
      resources: { requests: { cpu: '100m', memory: '256Mi' } },
      volumeMounts: [CONFIG_MOUNT, { name: 'data', mountPath: '/data' }],
    },
    own,
  );
  const pod = {
    serviceAccountName: PROMETHEUS,
    containers: [container],
    volumes: [
      { name: 'config', configMap: { name: PROMETHEUS } },
      { name: 'data', ...(volumeClaim ? { persistentVolumeClaim: { claimName: volumeClaim } } : { emptyDir: {} }) },
    ],
  };
  const annotations = { [CONFIG_ANNOTATION]: RELOADED };
  return [
    ...accountOf(PROMETHEUS, MONITORING, [
      { apiGroups: [''], resources: ['nodes'], verbs: WATCH },
      { apiGroups: [''], resources: ['nodes/metrics'], verbs: ['get'] },
      { nonResourceURLs: ['/metrics'], verbs: ['get'] },
    ]),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: PROMETHEUS }, data },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: PROMETHEUS },
      spec: { selector: { 'app.kubernetes.io/name': PROMETHEUS }, ports: [{ name: 'web', port: PROMETHEUS_PORT }] },
    },
    workloadOf('Deployment', PROMETHEUS, { replicas: 1, strategy: { type: 'Recreate' } }, pod, annotations),
  ];
}

const RELOAD_SCRIPT = `while sleep 2; do
  now=\`cat /config/*.yaml\` || continue
  [ "$now" = "$last" ] || kill -HUP 1
  last=$now
done`;

/** An ephemeral container, since only such a one can join a pod that runs. It signals Prometheus when its files change. */
export const reloaderOf = (name: string, image: string): object => ({
  name,
  image,
  imagePullPolicy: 'Never',
  command: ['sh', '-c', RELOAD_SCRIPT],
  targetContainerName: PROMETHEUS,
  volumeMounts: [CONFIG_MOUNT],
  securityContext: UNPRIVILEGED,
});

/** It listens on loopback only, where the host's own proxy finds it. */
function nodeExporterOf({ monitoring }: Site): KubeObject {
  const container = containerOf(
    {
      name: 'node-exporter',
      image: 'quay.io/prometheus/node-exporter',
      version: '1.9.1',
      args: [
        `--web.listen-address=127.0.0.1:${NODE_EXPORTER_PORT}`,
        '--path.rootfs=/host',
        `--collector.textfile.directory=/host${FACTS}`,
      ],
      readinessProbe: { httpGet: { host: '127.0.0.1', port: NODE_EXPORTER_PORT }, periodSeconds: 5, timeoutSeconds: 3 },
      resources: { requests: { cpu: '20m', memory: '32Mi' } },
      volumeMounts: [{ name: 'host', mountPath: '/host', readOnly: true, mountPropagation: 'HostToContainer' }],
    },
    monitoring?.nodeExporter,
  );
  return workloadOf(
    'DaemonSet',
    'node-exporter',
    {},
    {
      automountServiceAccountToken: false,
      hostNetwork: true,
      hostPID: true,
      tolerations: [{ operator: 'Exists' }],
      containers: [container],
      volumes: [{ name: 'host', hostPath: { path: '/' } }],
    },
  );
}
