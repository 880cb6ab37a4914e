import { all, dictionary, list, owned, type Struct, since, struct } from './field-type.ts';
import {
  amount,
  cleanPath,
  cores,
  cpuList,
  duration,
  fraction,
  gracePeriod,
  INT32,
  integer,
  ipAddress,
  matching,
  nonZero,
  oneOf,
  onlyFalse,
  positiveAmount,
  reclaim,
  type Scalar,
  text,
  threshold,
  toggle,
} from './scalars.ts';

// The most that a JavaScript number holds exactly.
const INT64 = Number.MAX_SAFE_INTEGER;

const count = integer(0);
const period = nonZero(duration());
const word = matching('a name of letters, digits and . _ / -', /^[a-z0-9][\w./-]*$/i);

const signals = (value: Scalar): Struct =>
  struct(
    all(
      value,
      `memory.available allocatableMemory.available pid.available nodefs.available nodefs.inodesFree
       imagefs.available imagefs.inodesFree containerfs.available containerfs.inodesFree`,
    ),
  );

const cipherSuite = oneOf(
  ...`AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256
      RSA_WITH_3DES_EDE_CBC_SHA ECDHE_RSA_WITH_3DES_EDE_CBC_SHA`
    .split(/\s+/)
    .map((name) => `TLS_${name}`),
  ...'AES_128_GCM_SHA256 AES_256_GCM_SHA384 AES_128_CBC_SHA AES_256_CBC_SHA AES_128_CBC_SHA256 RC4_128_SHA'
    .split(' ')
    .flatMap((cipher) => ['ECDHE_ECDSA', 'ECDHE_RSA', 'RSA'].map((exchange) => `TLS_${exchange}_WITH_${cipher}`)),
  ...['CHACHA20_POLY1305', 'CHACHA20_POLY1305_SHA256'].flatMap((cipher) =>
    ['ECDHE_ECDSA', 'ECDHE_RSA'].map((exchange) => `TLS_${exchange}_WITH_${cipher}`),
  ),
);

const SIGN_IN = owned("only clients that the cluster's CA or the API server authenticates may access a kubelet");

const OWNED = {
  ...all(owned('the edits are checked against this format'), 'apiVersion kind'),
  ...all(
    owned("garboard issues and renews the kubelet's certificates"),
    'tlsCertFile tlsPrivateKeyFile serverTLSBootstrap rotateCertificates',
  ),
  ...all(owned('health checks expect the standard address'), 'healthzPort healthzBindAddress'),
  port: owned('the firewall rules expect the standard port'),
  containerRuntimeEndpoint: owned('the kubelet uses the containerd that garboard installs'),
  cgroupDriver: owned('the kubelet and containerd must both use systemd'),
  registerNode: owned('garboard waits for each kubelet to register its Node'),
  registerWithTaints: owned("a Node's taints are also kept current through the API", 'taints'),
  clusterDomain: owned('the kubelets, CoreDNS and the certificates share one domain', 'dns.domain'),
  podCIDR: owned("the controller manager assigns each Node's share of the pod range", 'network.pods'),
};

/**
 * KubeletConfiguration of kubelet.config.k8s.io/v1beta1, from 1.32 to 1.37. None of those minors dropped a field.
 * For a new minor, compare config/v1beta1/types.go between the tags of k8s.io/kubelet.
 */
export const KUBELET_FIELDS: Struct = struct({
  ...OWNED,
  authentication: struct({
    anonymous: SIGN_IN,
    x509: SIGN_IN,
    webhook: struct({ enabled: SIGN_IN, cacheTTL: period }),
  }),
  authorization: struct({
    mode: owned('the API server authorizes every request to a kubelet'),
    webhook: struct(all(period, 'cacheAuthorizedTTL cacheUnauthorizedTTL')),
  }),

  ...all(
    toggle,
    `cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
     enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
     failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
     protectKernelDefaults seccompDefault serializeImagePulls singleProcessOOMKill`,
  ),
  mergeDefaultEvictionSettings: since(33, toggle),
  runOnce: onlyFalse,

  ...all(
    text,
    `cgroupRoot contentType imageServiceEndpoint kubeReservedCgroup kubeletCgroups providerID resolvConf
     showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups systemReservedCgroup volumePluginDir`,
  ),
  address: ipAddress,
  containerLogMaxSize: amount,
  podLogsDir: cleanPath,
  reservedSystemCPUs: cpuList,

  ...all(count, 'eventRecordQPS kubeAPIQPS podsPerCore registryPullQPS'),
  ...all(nonZero(count), 'eventBurst kubeAPIBurst maxPods nodeLeaseDurationSeconds registryBurst'),
  ...all(integer(1), 'containerLogMaxWorkers maxParallelImagePulls'),
  ...all(integer(0, 100), 'imageGCHighThresholdPercent imageGCLowThresholdPercent'),
  ...all(integer(0, 31), 'iptablesDropBit iptablesMasqueradeBit'),
  containerLogMaxFiles: integer(2),
  evictionMaxPodGracePeriod: integer(-INT32 - 1),
  maxOpenFiles: nonZero(integer(0, INT64)),
  memoryThrottlingFactor: fraction,
  nodeStatusMaxImages: integer(-1),
  oomScoreAdj: integer(-1000, 1000),
  podPidsLimit: integer(-1, INT64),
  readOnlyPort: integer(0, 65535),

  ...all(
    period,
    `cpuManagerReconcilePeriod evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency
     imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout
     streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod`,
  ),
  ...all(gracePeriod, 'shutdownGracePeriod shutdownGracePeriodCriticalPods'),
  containerLogMonitorInterval: duration('3s'),
  cpuCFSQuotaPeriod: duration('1ms', '1s'),
  imageMaximumGCAge: duration(),

  configMapAndSecretChangeDetectionStrategy: oneOf('Get', 'Cache', 'Watch'),
  cpuManagerPolicy: oneOf('none', 'static'),
  hairpinMode: oneOf('promiscuous-bridge', 'hairpin-veth', 'none'),
  imagePullCredentialsVerificationPolicy: since(
    33,
    oneOf('NeverVerify', 'NeverVerifyPreloadedImages', 'NeverVerifyAllowlistedImages', 'AlwaysVerify'),
  ),
  memoryManagerPolicy: oneOf('None', 'Static'),
  memoryReservationPolicy: since(36, oneOf('None', 'TieredReservation')),
  tlsMinVersion: oneOf('VersionTLS10', 'VersionTLS11', 'VersionTLS12', 'VersionTLS13'),
  topologyManagerPolicy: oneOf('none', 'best-effort', 'restricted', 'single-numa-node'),
  topologyManagerScope: oneOf('container', 'pod'),

  allowedUnsafeSysctls: list(text),
  clusterDNS: list(ipAddress),
  enforceNodeAllocatable: list(
    oneOf('pods', 'none', ...['system', 'kube'].flatMap((who) => [`${who}-reserved`, `${who}-reserved-compressible`])),
  ),
  preloadedImagesVerificationAllowlist: since(33, list(text)),
  reservedMemory: list(
    struct({
      numaNode: count,
      limits: dictionary(matching('memory, or a size as in hugepages-2Mi', /^(memory|hugepages-\w+)$/), positiveAmount),
    }),
  ),
  shutdownGracePeriodByPodPriority: list(
    struct({ priority: integer(-INT32 - 1), shutdownGracePeriodSeconds: integer(0, INT64) }),
  ),
  tlsCipherSuites: list(cipherSuite),
  tlsCurvePreferences: since(36, list(integer(1, 65535))),

  ...all(signals(threshold), 'evictionHard evictionSoft'),
  evictionMinimumReclaim: signals(reclaim),
  evictionSoftGracePeriod: signals(duration()),
  ...all(struct({ cpu: cores, ...all(amount, 'memory ephemeral-storage pid') }), 'kubeReserved systemReserved'),
  qosReserved: struct({ memory: matching('a whole percentage, as in 50%', /^(\d\d?|100)%$/) }),

  ...all(dictionary(word, text), 'cpuManagerPolicyOptions topologyManagerPolicyOptions'),
  defaultPodSysctls: since(37, dictionary(word, text)),
  featureGates: dictionary(matching("the gate's name in its own letter case, as in MemoryQoS", /^[A-Z]\w*$/), toggle),
  staticPodURLHeader: dictionary(word, list(text)),

  crashLoopBackOff: struct({ maxContainerRestartPeriod: duration('1s', '5m') }),
  logging: struct({
    format: oneOf('text', 'json'),
    flushFrequency: period,
    verbosity: count,
    vmodule: list(
      struct({ filePattern: matching('a pattern with no = or comma', /^[^=,\p{C}]+$/u), verbosity: count }),
    ),
    options: struct(all(struct({ splitStream: toggle, infoBufferSize: amount }), 'text json')),
  }),
  memorySwap: struct({ swapBehavior: oneOf('NoSwap', 'LimitedSwap') }),
  tracing: struct({ endpoint: text, samplingRatePerMillion: integer(0, 1_000_000) }),
  userNamespaces: since(33, struct({ idsPerPod: integer(65536, 2 ** 32 - 65536, 65536) })),
});

/** What the kubelet assumes on Linux for a missing field, and forgets altogether once the field holds anything. */
export const ALL_OR_NOTHING_DEFAULTS = {
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'imagefs.available': '15%',
    'imagefs.inodesFree': '5%',
  },
  enforceNodeAllocatable: ['pods'],
} as const;
