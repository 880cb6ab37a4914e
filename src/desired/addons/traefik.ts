import { ADDRESSES_ANNOTATION } from '../../cluster/daemon/load-balancer.ts';
import type { KubeObject } from '../../cluster/observed.ts';
import { INGRESS_PORTS } from '../../components/index.ts';
import type { AddonEntry } from '../../schema/addon-schema.ts';
import type { Site } from '../../schema/site.ts';
import { accountOf, containerOf, manifestOf, WATCH, workloadOf } from './workload.ts';

const NAME = 'traefik';
const NETWORKING = 'networking.k8s.io';
// Above 1024, so that it needs no capability.
const [WEB, SECURE, PING] = [8000, 8443, 8080];

export function traefik({ ingress }: Site): AddonEntry {
  const loadBalancer = ingress?.loadBalancer;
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
        ...(loadBalancer ? [`--providers.kubernetesingress.ingressendpoint.publishedservice=${NAME}/${NAME}`] : []),
      ],
      ports: [
        { name: 'web', containerPort: WEB, ...(!loadBalancer && { hostPort: INGRESS_PORTS.http }) },
        { name: 'websecure', containerPort: SECURE, ...(!loadBalancer && { hostPort: INGRESS_PORTS.https }) },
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
      // With no host port in the way, a new pod can be ready before the old one goes, and the address stays.
      loadBalancer ? { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } } : {},
      {
        serviceAccountName: NAME,
        nodeSelector: { type: ingress?.group },
        // The group was chosen for it, whatever keeps other pods off.
        tolerations: [{ operator: 'Exists' }],
        containers: [container],
      },
    ),
    ...(loadBalancer ? [serviceOf(loadBalancer)] : []),
  ];
  return { manifests: manifestOf(objects), privileged: true };
}

function serviceOf(addresses: true | string): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: NAME, ...(addresses !== true && { annotations: { [ADDRESSES_ANNOTATION]: addresses } }) },
    spec: {
      type: 'LoadBalancer',
      // Traefik then sees its clients' own addresses.
      externalTrafficPolicy: 'Local',
      ipFamilyPolicy: 'PreferDualStack',
      selector: { 'app.kubernetes.io/name': NAME },
      ports: [
        { name: 'web', port: INGRESS_PORTS.http, targetPort: 'web' },
        { name: 'websecure', port: INGRESS_PORTS.https, targetPort: 'websecure' },
      ],
    },
  };
}
