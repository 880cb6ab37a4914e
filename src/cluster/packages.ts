export type PackageManager = 'apt' | 'dnf';

/** An OS package, with its name for each package manager. */
export interface OsPackage extends Record<PackageManager, string> {
  /** The program or library by which a host is known to have it. */
  tool: string;
}

export const osPackage = (tool: string, apt = tool, dnf = apt): OsPackage => ({ tool, apt, dnf });

export const IPROUTE = osPackage('ip', 'iproute2', 'iproute');
export const NFTABLES = osPackage('nft', 'nftables');
