import type { Family } from '../../util/ip.ts';

export const iptables = (family: Family): string => (family === 4 ? 'iptables' : 'ip6tables');
