import type { Suite } from '../packages/apt.ts';

/** The systems whose packages garboard fetches by itself. */
export const APT_SYSTEMS: ReadonlyMap<string, Suite> = new Map([
  ['debian-12', { vendor: 'Debian', name: 'bookworm' }],
  ['debian-13', { vendor: 'Debian', name: 'trixie' }],
  ['ubuntu-22.04', { vendor: 'Ubuntu', name: 'jammy' }],
  ['ubuntu-24.04', { vendor: 'Ubuntu', name: 'noble' }],
]);

export const DEFAULT_SYSTEM = 'debian-13';
