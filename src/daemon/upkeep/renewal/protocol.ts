import type { CertificateName } from '../../../cluster/upkeep/certificates.ts';
import { MINUTE_MS } from '../../../util/time.ts';

/** What a host tells each signer, every so often. Times are in milliseconds since 1970. */
export interface CheckIn {
  clock: number;
  /** When the first of its certificates ends. */
  expires: number;
  /** Why its last renewal failed. */
  fault?: string;
}

/** The time that the cluster agrees on, and how long a certificate lasts. A host never goes by its own clock. */
export interface Terms {
  now: number;
  lifetimeMs: number;
}

export type PemsByName = Partial<Record<CertificateName, string>>;

/** A control-plane host's daemon, as one host sees it. A refusal is an error that gives the reason. */
export interface Signer {
  name: string;
  checkIn: (checkIn: CheckIn) => Promise<Terms>;
  /** Takes public keys. Their holder has no say in what the certificates name. */
  sign: (publicKeys: PemsByName) => Promise<PemsByName>;
  /** Does `restart` while the signer holds the cluster's lock. No other host may hold that, or it could keep operators out. */
  inTurn: (restart: () => Promise<void>) => Promise<void>;
}

export const checkInIntervalOf = (lifetimeMs: number): number => Math.min(10 * MINUTE_MS, lifetimeMs / 20);

/** Half way, which leaves the other half for trouble. */
export const dueAtOf = (expires: number, lifetimeMs: number): number => expires - lifetimeMs / 2;
