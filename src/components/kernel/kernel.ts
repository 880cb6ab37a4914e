import { hasIpv6Pods } from '../../cluster/network.ts';
import { osPackage } from '../../cluster/packages.ts';
import type { Settings } from '../../cluster/settings.ts';
import type { Component } from '../../render/component.ts';
import { isNode } from '../../schema/roles.ts';
import type { SiteHost } from '../../schema/site.ts';

/** kube-proxy's nftables mode needs it. */
export const OLDEST_KERNEL = '5.13.0';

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

/**
 * These are set to 2 before IPv6 forwarding is turned on, which else deletes the routes from router advertisements.
 * They have slashes, because an interface's name may have dots.
 */
export const acceptRaSysctlsOf = (
  site: Settings,
  host: Pick<SiteHost, 'roles'>,
  interfaces: string[] = [],
): string[] => (isNode(host) && hasIpv6Pods(site) ? interfaces.map((name) => `net/ipv6/conf/${name}/accept_ra`) : []);

export const isAcceptRa = (sysctl: string): boolean => sysctl.endsWith('/accept_ra');
