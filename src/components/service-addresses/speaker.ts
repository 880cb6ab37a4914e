import { ipsOf } from '../../cluster/addresses.ts';
import { holdsServiceAddresses, poolRangesOf, type SpeakerSettings } from '../../cluster/daemon/load-balancer.ts';
import { IPROUTE } from '../../cluster/packages.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import { daemonProgram } from '../../render/daemon.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { shareWithConfinedTools, unitFile } from '../../render/unit-file.ts';
import { LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import { apiRouterIdOf } from '../virtual-address/virtual-address.ts';
import { credentialsOf, rbacOf, WATCH } from './access.ts';
import { HOLDERS, KEEPALIVED_FILES, SPEAKER_FOLDER, VRRP_UNIT } from './vrrp.ts';

const SPEAKER_UNIT = 'garboard-speaker';
const HEALTH_PORT = 7461;

export const speaker: Component = {
  docs: { hosts: HOLDERS, job: 'tells keepalived which [addresses of Services](load-balancer.md) this Node may hold' },
  runsOn: holdsServiceAddresses,
  files: renderSpeaker,
  unit: {
    name: SPEAKER_UNIT,
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT, VRRP_UNIT],
    probe: () => loopbackProbe(HEALTH_PORT, '/healthz'),
  },
  ports: () => [loopbackPort("the health checks of the Services' address speaker", HEALTH_PORT)],
  needs: [{ package: IPROUTE }],
  objects: rbacOf(
    'speaker',
    [
      { apiGroups: [''], resources: ['services', 'nodes'], verbs: WATCH },
      { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: WATCH },
    ],
    WATCH,
  ),
};

function renderSpeaker(cluster: ClusterSpec, host: HostSpec): Part {
  const { api, files } = credentialsOf(cluster, host, 'speaker');
  const settings: SpeakerSettings = {
    api,
    host: host.name,
    ips: ipsOf(host),
    group: cluster.loadBalancer?.group,
    pool: poolRangesOf(cluster),
    apiRouterId: cluster.api.address === undefined ? undefined : apiRouterIdOf(cluster.api),
    healthPort: HEALTH_PORT,
    keepalived: KEEPALIVED_FILES,
  };
  const { command, inputs } = daemonProgram(cluster, host, 'speaker', settings);
  const unit = unitFile(SPEAKER_UNIT, {
    description: 'Chooses the addresses of Services that this Node may hold',
    command,
    after: [LOCAL_LOAD_BALANCER_UNIT, VRRP_UNIT],
    service: [
      `RuntimeDirectory=${SPEAKER_FOLDER}`,
      // keepalived reads the folder while this unit is stopped too.
      'RuntimeDirectoryPreserve=yes',
      shareWithConfinedTools(`/run/${SPEAKER_FOLDER}`),
      'NoNewPrivileges=yes',
      'CapabilityBoundingSet=CAP_NET_ADMIN',
    ],
  });
  return { inputs: [unit, ...inputs, ...files] };
}
