import { dnsServiceIp } from '../../cluster/addresses.ts';
import type { ClusterRecord } from '../../cluster/record.ts';
import { CONTAINERD_DATA, ETCD_DATA, KUBELET_DATA } from '../../schema/default-folders.ts';
import type { Site } from '../../schema/site.ts';
import { perObject } from '../../util/memo.ts';
import type { Refusal } from '../core/step.ts';

type Value = string | number | boolean;

const IN_USE = 'the existing data is in the current folder';

/** Each with what a record means that was written before the key existed, and why it cannot change. */
const FIXED: Record<string, [unset: Value, reason: string]> = {
  'network.pods': ['', 'every Node and pod has an address from it'],
  'network.services': ['', 'every Service has an address from it'],
  'network.nodePrefix': [24, 'every Node already has its pod CIDR'],
  'network.nodePrefix6': [64, 'every Node already has its pod CIDR'],
  'network.nodeRanges': [true, "a Node's pod CIDR is set once, and its pod network may go by it"],
  'network.driver': ['builtin', 'every running pod has its interface and routes from the current driver'],
  'api.port': [6443, 'nodes would lose the API before they learned the new port'],
  'dns.address': ['', 'every running pod uses it as its DNS server'],
  'dns.domain': ['cluster.local', 'every running pod and every token uses it'],
  'etcd.clientPort': [2379, 'API servers would lose etcd before they learned the new port'],
  'etcd.peerPort': [2380, 'the etcd members reach each other on this port'],
  'etcd.dataDir': [ETCD_DATA, IN_USE],
  'nodes.kubeletDir': [KUBELET_DATA, IN_USE],
  'nodes.containerdDir': [CONTAINERD_DATA, IN_USE],
  'nodes.snapshotter': ['overlayfs', 'images and running containers are stored by the current snapshotter'],
  cloudProvider: ['unset', 'a cloud controller initializes a Node only when the Node registers'],
};

const valuesOf = perObject((settings: object): Value[] => {
  const sections = settings as Record<string, Record<string, Value> | undefined>;
  const { dns = {}, network } = settings as Partial<Site> & Pick<Site, 'network'>;
  return Object.entries(FIXED).map(([path, [unset]]) => {
    const [section = '', key = ''] = path.split('.');
    if (path === 'dns.address') return dnsServiceIp({ dns: dns as Site['dns'], network });
    return (path === 'cloudProvider' ? sections[section] && 'set' : sections[section]?.[key]) ?? unset;
  });
});

export function checkFixedSettings(site: Site, { settings }: ClusterRecord, only = /./): Refusal[] {
  const [before, after] = [valuesOf(settings), valuesOf(site)];
  if (before.every((value, index) => value === after[index])) return [];
  const changed = Object.entries(FIXED).flatMap(([key, [, reason]], index) =>
    before[index] !== after[index] && only.test(key) ? { key, reason, was: before[index], now: after[index] } : [],
  );
  // The address of the DNS follows from that range.
  const isDerived = (key: string): boolean =>
    key === 'dns.address' && changed.some((each) => each.key === 'network.services');
  return changed
    .filter(({ key }) => !isDerived(key))
    .map(({ key, was, now, reason }) => ({
      code: 'fixed-setting',
      message: `${key} cannot change from ${was} to ${now}: ${reason}`,
      fix: `Set it back to ${was}.`,
    }));
}
