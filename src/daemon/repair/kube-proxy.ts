import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import type { NetworkSettings } from '../../cluster/daemon/network-daemon.ts';
import { type Family, familyOf } from '../../util/ip.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';
import { IP } from '../nftables/nft-text.ts';
import { iptables } from './iptables.ts';

type KubeProxy = NonNullable<NetworkSettings['kubeProxy']>;

/** kube-proxy takes its rules for granted for up to an hour, and only a restart makes it write them all. */
export async function repairServices({ mode, metricsAddress }: KubeProxy, families: Family[]): Promise<void> {
  const isLoaded = async (family: Family): Promise<boolean> =>
    mode === 'nftables'
      ? (await ask('nft', ['--terse', 'list', 'chain', IP[family], 'kube-proxy', 'nat-prerouting'])).includes('jump')
      : (await ask(iptables(family), ['-w', '-t', 'nat', '-S', 'PREROUTING'])).includes('KUBE-SERVICES');
  const areLoaded = async (): Promise<boolean> => !(await Promise.all(families.map(isLoaded))).includes(false);
  if (await areLoaded()) return;
  // One that is still on its first sync must be left to finish it.
  if (await hasSynced(metricsAddress, families)) {
    if (await areLoaded()) return;
    log('services', "something removed kube-proxy's rules: restarting it");
    await tool('systemctl', ['try-restart', 'kube-proxy.service']);
  }
  throw new Error("kube-proxy's rules are not loaded");
}

async function hasSynced(address: string, families: Family[]): Promise<boolean> {
  const metrics = await new Promise<string>((resolve, reject) => {
    const options = { agent: false, signal: AbortSignal.timeout(3000) };
    get(`http://${address}/metrics`, options, (response) => resolve(text(response))).on('error', reject);
  }).catch(() => '');
  // Before Kubernetes 1.33, the families share one line.
  return families.every((family) =>
    new RegExp(`^kubeproxy_sync_proxy_rules_last_timestamp_seconds(\\{ip_family="IPv${family}"\\})? [1-9]`, 'm').test(
      metrics,
    ),
  );
}

/** kube-proxy looks for the host's addresses only at a sync, so one that has just moved here would have no NodePorts until then. */
export const serveNodePortsAt = (address: string): Promise<string> =>
  ask('nft', ['add', 'element', IP[familyOf(address)], 'kube-proxy', 'nodeport-ips', `{ ${address} }`]);
