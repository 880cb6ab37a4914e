import type { Origin, Setting } from '../core/setting.ts';
import { joined } from '../map/flags.ts';
import type { Draft } from '../write/draft.ts';
import { isZero } from './nodes.ts';

/** Fields of a KubeProxyConfiguration and their flags. `MODE` is the section of the mode in use. */
const FLAGS = Object.entries({
  'MODE.masqueradeAll': 'masquerade-all',
  'MODE.masqueradeBit': 'iptables-masquerade-bit',
  'MODE.syncPeriod': 'iptables-sync-period',
  'MODE.minSyncPeriod': 'iptables-min-sync-period',
  'MODE.localhostNodePorts': 'iptables-localhost-nodeports',
  'conntrack.maxPerCore': 'conntrack-max-per-core',
  'conntrack.min': 'conntrack-min',
  'conntrack.tcpEstablishedTimeout': 'conntrack-tcp-timeout-established',
  'conntrack.tcpCloseWaitTimeout': 'conntrack-tcp-timeout-close-wait',
  'conntrack.tcpBeLiberal': 'conntrack-tcp-be-liberal',
  'conntrack.udpTimeout': 'conntrack-udp-timeout',
  'conntrack.udpStreamTimeout': 'conntrack-udp-timeout-stream',
  'clientConnection.qps': 'kube-api-qps',
  'clientConnection.burst': 'kube-api-burst',
  'detectLocal.bridgeInterface': 'pod-bridge-interface',
  'detectLocal.interfaceNamePrefix': 'pod-interface-name-prefix',
  detectLocalMode: 'detect-local-mode',
  configSyncPeriod: 'config-sync-period',
  metricsBindAddress: 'metrics-bind-address',
  nodePortAddresses: 'nodeport-addresses',
});

/** For these, only null means the default. */
const MEANT_AS_ZERO = /\.(maxPerCore|min|tcp\w+Timeout|masqueradeBit|localhostNodePorts)$/;

/** Set `network.pods` and `network.nodeRanges` first. */
export function carryKubeProxy(draft: Draft, config: Setting, usual: Origin): void {
  const setting = config.get('mode');
  const { text: mode = 'iptables' } = setting;
  if (mode === 'ipvs') {
    const why =
      'garboard has no IPVS mode, so the DaemonSet keeps running, and is yours to upgrade, until you set nftables';
    draft.set('network.proxyMode', 'none', setting, why);
    return config.settle();
  }
  draft.set('network.proxyMode', mode, setting.isSet ? setting : usual);
  const carry = (flag: string, value: Setting): void =>
    draft.carry(['components', 'kubeProxy', 'args', flag], joined(value));
  for (const [path, flag] of FLAGS) {
    const value = config.get(...path.replace('MODE', mode).split('.'));
    if (MEANT_AS_ZERO.test(path) || !isZero(value)) carry(flag, value);
  }
  const gates = config
    .get('featureGates')
    .entries()
    .map(([name, { text }]) => `${name}=${text}`);
  if (gates.length > 0)
    draft.set(['components', 'kubeProxy', 'args', 'feature-gates'], gates.join(), config.get('featureGates'));
  const ranges = config.get('clusterCIDR');
  if (ranges.text === draft.textAt('network.pods') && !draft.entryAt('network.nodeRanges')) ranges.settle();
  else carry('cluster-cidr', ranges);
  const otherModes = ['iptables', 'nftables', 'ipvs', 'winkernel'].filter((each) => each !== mode);
  for (const key of ['apiVersion', 'kind', 'bindAddress', 'hostnameOverride', ...otherModes]) config.get(key).settle();
  config.get('clientConnection', 'kubeconfig').settle();
  for (const rest of config.leftovers()) if (isZero(rest)) rest.settle();
}
