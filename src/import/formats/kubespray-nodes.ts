import type { Variables } from '../ansible/cluster.ts';
import { joined, flagsOf } from '../map/flags.ts';
import { carryKubeletConfig, carryKubeletField, carryKubeletFlags } from '../map/kubelet.ts';
import { carryLabels, pairsOf } from '../map/labels.ts';
import { carryValue } from '../map/values.ts';
import { type Draft, defaultOf, type Key } from '../write/draft.ts';

const FIELDS = {
  maxPods: 'kubelet_max_pods',
  podPidsLimit: 'kubelet_pod_pids_limit',
  failSwapOn: 'kubelet_fail_swap_on',
  containerLogMaxFiles: 'kubelet_logfiles_max_nr',
  containerLogMaxSize: 'kubelet_logfiles_max_size',
  nodeStatusUpdateFrequency: 'kubelet_status_update_frequency',
  imageGCHighThresholdPercent: 'kubelet_image_gc_high_threshold',
  imageGCLowThresholdPercent: 'kubelet_image_gc_low_threshold',
  eventRecordQPS: 'kubelet_event_record_qps',
  seccompDefault: 'kubelet_seccomp_default',
  streamingConnectionIdleTimeout: 'kubelet_streaming_connection_idle_timeout',
  tlsMinVersion: 'tls_min_version',
  tlsCipherSuites: 'tls_cipher_suites',
};

export function carryNode(draft: Draft, at: Key[], own: Variables, isControlPlane: boolean): void {
  carryLabels(draft, at, pairsOf(own('node_labels')));
  draft.carryEach([...at, 'taints'], own('node_taints').words());
  for (const [key, name] of Object.entries(FIELDS)) carryKubeletField(draft, at, key, own(name));
  const evictions = own(...(isControlPlane ? ['eviction_hard_control_plane'] : []), 'eviction_hard');
  carryKubeletField(draft, at, 'evictionHard', evictions.isSet ? evictions : own('eviction_hard'));
  carryShutdown(draft, at, own);
  carryKubeletConfig(draft, at, own('kubelet_config_extra_args'));
  if (!isControlPlane) carryKubeletConfig(draft, at, own('kubelet_node_config_extra_args'));
  carryKubeletFlags(draft, at, [
    ...flagsOf(own('kubelet_custom_flags')),
    ...(isControlPlane ? [] : flagsOf(own('kubelet_node_custom_flags'))),
    ['feature-gates', joined(own('kubelet_feature_gates', 'kube_feature_gates'))],
  ]);
  for (const who of ['kube', 'system'])
    for (const what of ['cpu', 'memory']) {
      const names = [...(isControlPlane ? [`${who}_master_${what}_reserved`] : []), `${who}_${what}_reserved`];
      draft.carry([...at, 'reserved', who, what], own(...names));
    }
  carryRuntimes(draft, at, own);
}

/** An edit of either period replaces both of garboard's, so Kubespray's default for the other is written out. */
function carryShutdown(draft: Draft, at: Key[], own: Variables): void {
  const total = own('kubelet_shutdown_grace_period');
  const critical = own('kubelet_shutdown_grace_period_critical_pods');
  if (!total.isSet && !critical.isSet) return;
  const periods = [
    ['shutdownGracePeriod', total, '60s'],
    ['shutdownGracePeriodCriticalPods', critical, '20s'],
  ] as const;
  for (const [key, setting, value] of periods) {
    if (setting.isSet) carryKubeletField(draft, at, key, setting);
    else if (!/^0s?$/.test(total.text ?? '')) draft.append([...at, 'edits'], { key, value }, defaultOf('Kubespray'));
  }
}

function carryRuntimes(draft: Draft, at: Key[], own: Variables): void {
  for (const runtime of own('containerd_additional_runtimes').items()) {
    const [name, type] = [runtime.get('name'), runtime.get('type')];
    if (!name.text) continue;
    const target = [...at, 'runtimes', name.text];
    const binary = runtime.get('options', 'BinaryName');
    name.settle();
    // Older releases put a value into TOML as it was written, so it has quotes of its own.
    if (binary.text) draft.set([...target, 'binary'], binary.text.replace(/^"(.*)"$/, '$1'), binary);
    if (binary.text && type.text === 'io.containerd.runc.v2') type.settle();
    else draft.carry([...target, 'type'], type);
    for (const [key, option] of runtime.get('options').entries())
      if (option !== binary) carryValue(draft, [...target, 'options', key], option, 'nodes.runtimes');
  }
}

export function carrySysctls(draft: Draft, at: Key[], own: Variables): void {
  for (const sysctl of own('additional_sysctl').items()) {
    const [name, value] = [sysctl.get('name'), sysctl.get('value')];
    if (!name.text || value.text === undefined) continue;
    draft.carry([...at, 'sysctls', name.text], value);
    name.settle();
  }
}
