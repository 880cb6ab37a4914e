import type { Component } from '../render/component.ts';
import { agent } from './agent/agent.ts';
import { apiHealth } from './api-health/api-health.ts';
import { apiServer } from './api-server/api-server.ts';
import { backup } from './backup/backup.ts';
import { backupSchedule } from './backup-schedule/backup-schedule.ts';
import { bootSettings } from './boot-settings/boot-settings.ts';
import { containerd } from './containerd/containerd.ts';
import { controllerManager } from './controller-manager/controller-manager.ts';
import { coreDns } from './coredns/coredns.ts';
import { crictl } from './crictl/crictl.ts';
import { etcd } from './etcd/etcd.ts';
import { etcdHealth } from './etcd-health/etcd-health.ts';
import { facts } from './facts/facts.ts';
import { firewall } from './firewall/firewall.ts';
import { glusterfs } from './glusterfs/glusterfs.ts';
import { healthCheck } from './health-check/health-check.ts';
import { ingress } from './ingress/ingress.ts';
import { joinService } from './join-service/join-service.ts';
import { kernel } from './kernel/kernel.ts';
import { kubeProxy } from './kube-proxy/kube-proxy.ts';
import { kubelet } from './kubelet/kubelet.ts';
import { loadBalancer } from './load-balancer/load-balancer.ts';
import { localLoadBalancer } from './local-load-balancer/local-load-balancer.ts';
import { localVolumes } from './local-volumes/local-volumes.ts';
import { metrics } from './metrics/metrics.ts';
import { mounts } from './mounts/mounts.ts';
import { names } from './names/names.ts';
import { nodeReader, policyReader, routes, rules } from './network/network.ts';
import { networkAddon } from './network-addon/network-addon.ts';
import { nfs } from './nfs/nfs.ts';
import { probePods } from './probe-pods/probe-pods.ts';
import { scheduler } from './scheduler/scheduler.ts';
import { allocator } from './service-addresses/allocator.ts';
import { speaker } from './service-addresses/speaker.ts';
import { vrrp } from './service-addresses/vrrp.ts';
import { systemManagers } from './system-managers/system-managers.ts';
import { trust } from './trust/trust.ts';
import { upkeep } from './upkeep/upkeep.ts';
import { virtualAddress } from './virtual-address/virtual-address.ts';

/** Within one rollout, units start in this order and stop in its reverse. It is also the order of the firewall's rules. */
export const COMPONENTS: readonly Component[] = [
  trust,
  names,
  firewall,
  etcd,
  apiServer,
  controllerManager,
  scheduler,
  backupSchedule,
  backup,
  joinService,
  localVolumes,
  healthCheck,
  upkeep,
  kernel,
  bootSettings,
  systemManagers,
  localLoadBalancer,
  containerd,
  crictl,
  coreDns,
  probePods,
  kubelet,
  kubeProxy,
  facts,
  routes,
  rules,
  nodeReader,
  policyReader,
  networkAddon,
  allocator,
  vrrp,
  speaker,
  ingress,
  metrics,
  nfs,
  glusterfs,
  mounts,
  apiHealth,
  etcdHealth,
  loadBalancer,
  virtualAddress,
  agent,
];

/** Those that take a predecessor's place, and what they need. The others come with the end of an adoption. */
export const COMPONENTS_DURING_ADOPTION: readonly Component[] = [
  etcd,
  apiServer,
  controllerManager,
  scheduler,
  backup,
  kernel,
  bootSettings,
  systemManagers,
  localLoadBalancer,
  containerd,
  probePods,
  kubelet,
  kubeProxy,
];

// What the hand-written rules of other folders know of single components.
export { AGENT_CREDENTIALS } from './agent/agent.ts';
export { renderCloudConfig, renderJoinScript } from './agent/join-script.ts';
export {
  BACKUP_SCRIPT,
  backupFolderOn,
  backupTargetOf,
  canEncryptBackups,
  locationOf as s3LocationOf,
  usesS3,
} from './backup/backup.ts';
export { BACKUP_UNIT } from './backup-schedule/backup-schedule.ts';
export { BOOT_SYSCTLS } from './boot-settings/boot-settings.ts';
export { DOCKER_HUB, HOSTS_FOLDER, loginFiles, loginPath } from './containerd/registries.ts';
export { RUNTIME_CLASS_LABEL, renderRuntimeClass } from './containerd/site-settings.ts';
export {
  availableDnsReplicas,
  coversDns,
  DNS_BUDGET,
  DNS_DEPLOYMENT,
  DNS_PODS,
  type DnsSpec,
  dnsUpstreamsIn,
  renderCoreDns,
} from './coredns/coredns.ts';
export { renderEtcdBootstrap } from './etcd/bootstrap.ts';
export { NAMES_CORRUPTION_CHECK } from './etcd/etcd.ts';
export { etcdPathsOf, whyEtcdStaysRoot } from './etcd/user.ts';
export { FACTS, NODE_EXPORTER_PORT } from './facts/facts.ts';
export { etcdClientFiles, FIREWALL_UNIT } from './firewall/firewall.ts';
export {
  appliesTo,
  closes,
  covers,
  driverOf,
  type FirewallEntry,
  isFrom,
  nodePortRangeOf,
  opensUfw,
} from './firewall/rules.ts';
export { GLUSTERFS_UNIT } from './glusterfs/glusterfs.ts';
export { INGRESS_PORTS } from './ingress/ingress.ts';
export { JOIN_SERVICE_PORT, JOIN_SERVICE_UNIT, RELAY_SOCKET } from './join-service/join-service.ts';
export { acceptRaSysctlsOf, isAcceptRa, OLDEST_KERNEL } from './kernel/kernel.ts';
export { ADOPTED_NOTE, limitsOf, memoryClassOf, NODE_LIMITS, STRICT_DEFAULTS_NOTE } from './kubelet/defaults.ts';
export { editableSettings, KUBELET_PORT, PEER_PORT } from './kubelet/kubelet.ts';
export { LOAD_BALANCER_UNIT } from './load-balancer/load-balancer.ts';
export { LOCAL_API_URL } from './local-load-balancer/local-load-balancer.ts';
export { METRICS_PORT } from './metrics/metrics.ts';
export { MOUNTS_UNIT } from './mounts/mounts.ts';
export {
  NETWORK_HEARTBEATS,
  NETWORK_SETTINGS,
  NETWORK_UNITS,
  POLICY_CERTIFICATE,
  ROUTES_UNIT,
  settingsAdmitting,
} from './network/network.ts';
export {
  PROBE_SERVICE,
  renderLoadBalancerService,
  renderNodePortService,
  renderProbeNamespace,
  renderProbePolicy,
  renderProbeService,
  renderProbeWebhook,
  renderWebhookTrial,
} from './probe-pods/objects.ts';
export {
  DENIED_PORT,
  LARGE_BYTES,
  PROBE_PORT,
  type ProbeSetting,
  type ProbeTarget,
  renderClientPod,
  renderHostPortPod,
  renderServerPod,
} from './probe-pods/probe-pods.ts';
export { AWAITED_RESTARTS, UPKEEP_FAULTS } from './upkeep/upkeep.ts';
export { advertisesTo, VIRTUAL_ADDRESS_UNIT } from './virtual-address/virtual-address.ts';
