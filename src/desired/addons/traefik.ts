import { INGRESS_PORTS } from '../../components/index.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import type { Site } from '../../schema/site.ts';
import { accountOf, containerOf, manifestOf, WATCH, workloadOf } from './workload.ts';

const NAME = 'traefik';
const NETWORKING = 'networking.k8s.io';
// Above 1024, so that it needs no capability.
const [WEB, SECURE, PING] = [8000, 8443, 8080];

export function traefik({ ingress }: Site): AddonEntry {
  const ping = { httpGet: { path: '/ping', port: PING }, periodSeconds: 5, timeoutSeconds: 3 };
  const container = containerOf(
    {
      name: NAME,
      image: 'docker.io/library/traefik',
      version: '3.7.1',
      args: [
        `--entrypoints.web.address=:${WEB}`,
        `--entrypoints.websecure.address=:${SECURE}`,
        '--entrypoints.websecure.http.tls=true',
        `--entrypoints.traefik.address=:${PING}`,
        '--ping=true',
        '--providers.kubernetesingress=true',
        '--global.checknewversion=false',
        '--global.sendanonymoususage=false',
      ],
      ports: [
        { name: 'web', containerPort: WEB, hostPort: INGRESS_PORTS.http },
        { name: 'websecure', containerPort: SECURE, hostPort: INGRESS_PORTS.https },
      ],
      readinessProbe: ping,
      livenessProbe: { ...ping, initialDelaySeconds: 30 },
      resources: { requests: { cpu: '100m', memory: '64Mi' } },
    },
    ingress,
  );
  const objects = [
    ...accountOf(NAME, NAME, [
      { apiGroups: [''], resources: ['services', 'secrets', 'nodes'], verbs: WATCH },
      { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: WATCH },
      { apiGroups: [NETWORKING], resources: ['ingresses', 'ingressclasses'], verbs: WATCH },
      { apiGroups: [NETWORKING], resources: ['ingresses/status'], verbs: ['update'] },
    ]),
    {
      apiVersion: `${NETWORKING}/v1`,
      kind: 'IngressClass',
      metadata: { name: NAME, annotations: { 'ingressclass.kubernetes.io/is-default-class': 'true' } },
      spec: { controller: 'traefik.io/ingress-controller' },
    },
    workloadOf(
      'DaemonSet',
      NAME,
      {},
      {
        serviceAccountName: NAME,
        nodeSelector: { type: ingress?.group },
        // The group was chosen for it, whatever keeps other pods off.
        tolerations: [{ operator: 'Exists' }],
        containers: [container],
      },
    ),
  ];
  return { manifests: manifestOf(objects), privileged: true };
}
