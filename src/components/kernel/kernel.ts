import { osPackage } from '../../cluster/packages.ts';
import type { Settings } from '../../cluster/settings.ts';
import type { Component } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';
import { familyOf, rangesOf } from '../../util/ip.ts';

/** kube-proxy's nftables mode needs it. */
export const OLDEST_KERNEL = '5.13.0';

const hasIpv6Pods = ({ network }: Settings): boolean => rangesOf(network.pods).map(familyOf).includes(6);

export const kernel: Component = {
  docs: { hosts: 'Nodes', job: 'the modules and sysctls that pods need' },
  runsOn: isNode,
  needs: [
    { package: osPackage('modprobe', 'kmod') },
    { module: 'overlay', path: '/sys/module/overlay' },
    { module: 'br_netfilter', path: '/proc/sys/net/bridge' },
    { sysctl: 'net.ipv4.ip_forward' },
    { sysctl: 'net.bridge.bridge-nf-call-iptables' },
    { sysctl: 'net.ipv6.conf.all.forwarding', when: hasIpv6Pods },
    { sysctl: 'net.bridge.bridge-nf-call-ip6tables', when: hasIpv6Pods },
  ],
};
