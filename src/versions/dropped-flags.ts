import { compareMinors } from './upgrade-path.ts';

const CADVISOR = `application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace
  enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval log-cadvisor-usage
  machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password
  storage-driver-secure storage-driver-table storage-driver-user`.split(/\s+/);

/** From the changelog of each minor. A component does not start with a flag that it has dropped. */
const DROPPED = [
  { minor: '1.35', component: 'kubelet', flags: ['pod-infra-container-image'] },
  { minor: '1.37', component: 'kubelet', flags: CADVISOR },
  { minor: '1.37', component: 'controllerManager', flags: ['concurrent-service-syncs'] },
] as const;

export const flagsDroppedBy = (kubernetes: string): (typeof DROPPED)[number][] =>
  DROPPED.filter(({ minor }) => compareMinors(minor, kubernetes) <= 0);
