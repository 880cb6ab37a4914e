const words = (text: string): string[] => text.trim().split(/\s+/);

const LOGGING = 'v vmodule logging-format log-flush-frequency profiling';
const CLIENT = 'kube-api-qps kube-api-burst kube-api-content-type';
const SERVING = 'contention-profiling http2-max-streams-per-connection tls-cipher-suites tls-min-version';
const LEADER = 'leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period';

/**
 * The flags that only tune a component, and that every supported release has. Any other may be gone, or name a file
 * of the old hosts, and either would keep the component from starting.
 */
export const TUNING_FLAGS = {
  apiServer: words(`${LOGGING} ${SERVING} api-audiences audit-log-compress audit-log-format audit-log-mode
    cors-allowed-origins default-not-ready-toleration-seconds default-unreachable-toleration-seconds
    delete-collection-workers enable-aggregator-routing enable-garbage-collector enable-priority-and-fairness
    endpoint-reconciler-type etcd-compaction-interval etcd-healthcheck-timeout event-ttl goaway-chance kubelet-timeout
    max-mutating-requests-inflight max-requests-inflight min-request-timeout request-timeout
    service-account-extend-token-expiration service-account-lookup service-account-max-token-expiration
    service-node-port-range strict-transport-security-directives watch-cache watch-cache-sizes`),
  controllerManager: words(`${LOGGING} ${SERVING} ${CLIENT} ${LEADER} attach-detach-reconcile-sync-period
    cluster-signing-duration concurrent-cron-job-syncs concurrent-deployment-syncs concurrent-endpoint-syncs
    concurrent-gc-syncs concurrent-job-syncs concurrent-namespace-syncs concurrent-rc-syncs concurrent-replicaset-syncs
    concurrent-resource-quota-syncs concurrent-serviceaccount-token-syncs
    concurrent-statefulset-syncs enable-garbage-collector enable-hostpath-provisioner
    horizontal-pod-autoscaler-cpu-initialization-period horizontal-pod-autoscaler-downscale-stabilization
    horizontal-pod-autoscaler-initial-readiness-delay horizontal-pod-autoscaler-sync-period
    horizontal-pod-autoscaler-tolerance large-cluster-size-threshold namespace-sync-period node-eviction-rate
    node-monitor-grace-period node-monitor-period node-startup-grace-period pvclaimbinder-sync-period
    resource-quota-sync-period secondary-node-eviction-rate terminated-pod-gc-threshold unhealthy-zone-threshold`),
  scheduler: words(`${LOGGING} ${SERVING} ${CLIENT} ${LEADER}`),
  kubeProxy: words(`${LOGGING} ${CLIENT} config-sync-period conntrack-max-per-core conntrack-min
    conntrack-tcp-timeout-close-wait conntrack-tcp-timeout-established iptables-min-sync-period iptables-sync-period
    masquerade-all metrics-bind-address nodeport-addresses`),
  etcd: words(`auto-compaction-mode auto-compaction-retention cipher-suites log-level max-request-bytes max-txn-ops
    max-wals metrics snapshot-count tls-min-version`),
};

export type TunedComponent = keyof typeof TUNING_FLAGS;

/** Flags that have a key of their own in the site file. */
export const KEY_OF_FLAG = new Map(
  Object.entries({
    'service-cluster-ip-range': 'network.services',
    'cluster-cidr': 'network.pods',
    'node-cidr-mask-size': 'network.nodePrefix',
    'node-cidr-mask-size-ipv4': 'network.nodePrefix',
    'node-cidr-mask-size-ipv6': 'network.nodePrefix6',
    'cluster-domain': 'dns.domain',
    'allow-privileged': 'apiServer.allowPrivileged',
    'audit-log-path': 'apiServer.audit.file',
    'audit-log-maxage': 'apiServer.audit.keepDays',
    'audit-log-maxbackup': 'apiServer.audit.keep',
    'heartbeat-interval': 'etcd.heartbeatMs',
    'election-timeout': 'etcd.electionMs',
    'quota-backend-bytes': 'etcd.quota',
  }),
);

/** Those that every supported release has, and that need no configuration file. */
export const ADMISSION_PLUGINS = words(`AlwaysPullImages CertificateApproval CertificateSigning
  CertificateSubjectRestriction DefaultIngressClass DefaultStorageClass DefaultTolerationSeconds DenyServiceExternalIPs
  ExtendedResourceToleration LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionWebhook
  NamespaceAutoProvision NamespaceExists NamespaceLifecycle NodeRestriction OwnerReferencesPermissionEnforcement
  PersistentVolumeClaimResize PodNodeSelector PodSecurity PodTolerationRestriction Priority ResourceQuota RuntimeClass
  ServiceAccount StorageObjectInUseProtection TaintNodesByCondition ValidatingAdmissionPolicy
  ValidatingAdmissionWebhook`);

/** The kubelet's flags whose field is not the same words without hyphens. */
export const FIELD_OF_FLAG = new Map(
  Object.entries({
    v: 'logging.verbosity',
    'logging-format': 'logging.format',
    'event-qps': 'eventRecordQPS',
    'registry-qps': 'registryPullQPS',
    'image-gc-high-threshold': 'imageGCHighThresholdPercent',
    'image-gc-low-threshold': 'imageGCLowThresholdPercent',
    'minimum-image-ttl-duration': 'imageMinimumGCAge',
    'pod-max-pids': 'podPidsLimit',
    'reserved-cpus': 'reservedSystemCPUs',
  }),
);

/** Fields of the kubelet that name a file, cgroup or resolver which the old tool put on the hosts. */
export const HOST_BOUND_FIELD =
  /^(resolvConf|staticPod|clusterDNS|providerID|address$|volumePluginDir|imageServiceEndpoint)|Cgroups?$|^cgroupRoot/i;
