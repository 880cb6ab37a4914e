import { type AllocatorSettings, LEDGER, poolRangesOf } from '../../cluster/daemon/load-balancer.ts';
import { RECORD } from '../../cluster/paths.ts';
import { type Component, loopbackPort, loopbackProbe } from '../../render/component.ts';
import { daemonProgram } from '../../render/daemon.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { scriptPath, unitFile } from '../../render/unit-file.ts';
import { isControlPlane } from '../../schema/roles.ts';
import { LOCAL_LOAD_BALANCER_UNIT } from '../local-load-balancer/local-load-balancer.ts';
import { credentialsOf, rbacOf, WATCH } from './access.ts';

const ALLOCATOR_UNIT = 'garboard-allocator';
const HEALTH_PORT = 7460;
const RELEASE_SCRIPT = scriptPath(ALLOCATOR_UNIT);

export const allocator: Component = {
  docs: {
    hosts: 'control-plane hosts, with `loadBalancer`',
    job: 'gives [LoadBalancer Services](load-balancer.md) their addresses',
  },
  runsOn: (host, site) => isControlPlane(host) && site.loadBalancer !== undefined,
  files: renderAllocator,
  unit: {
    name: ALLOCATOR_UNIT,
    rollout: 'node',
    after: ['api', LOCAL_LOAD_BALANCER_UNIT],
    probe: () => loopbackProbe(HEALTH_PORT, '/healthz'),
    // An API that is down must not stop a removal.
    teardown: { afterStop: `[[ ! -e ${RELEASE_SCRIPT} ]] || timeout 30 bash ${RELEASE_SCRIPT} || true` },
  },
  ports: () => [loopbackPort("the health checks of the Services' address allocator", HEALTH_PORT)],
  objects: [
    ...rbacOf(
      'allocator',
      [
        { apiGroups: [''], resources: ['services'], verbs: WATCH },
        { apiGroups: [''], resources: ['services/status'], verbs: ['patch'] },
        { apiGroups: [''], resources: ['events'], verbs: ['create'] },
      ],
      [...WATCH, 'get', 'create', 'patch'],
    ),
    // Its data is the allocators'. It is listed here so that it is deleted with them.
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: LEDGER },
  ],
};

function renderAllocator(cluster: ClusterSpec, host: HostSpec): Part {
  const { api, files } = credentialsOf(cluster, host, 'allocator');
  const settings: AllocatorSettings = {
    api,
    host: host.name,
    pool: poolRangesOf(cluster),
    healthPort: HEALTH_PORT,
    record: RECORD,
  };
  const { command, inputs } = daemonProgram(cluster, host, 'allocator', settings);
  const unit = unitFile(ALLOCATOR_UNIT, {
    description: 'Addresses for LoadBalancer Services',
    command,
    after: [LOCAL_LOAD_BALANCER_UNIT],
    service: ['NoNewPrivileges=yes', 'CapabilityBoundingSet='],
  });
  const release = textFile(RELEASE_SCRIPT, `#!/bin/bash\n${NOTICE}exec ${command.join(' ')} release\n`, 0o755);
  return { inputs: [unit, ...inputs, ...files], extras: [release] };
}
