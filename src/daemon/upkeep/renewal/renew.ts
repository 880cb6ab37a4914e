import type { CertificateName } from '../../../cluster/upkeep/certificates.ts';
import { MIN_RENEWED_SECONDS } from '../../../cluster/upkeep/settings.ts';
import { messageOf } from '../../../errors/error.ts';
import { checkInIntervalOf, dueAtOf, type PemsByName, type Signer, type Terms } from './protocol.ts';

const RETRY_MS = 10_000;

export interface HeldCertificate {
  name: CertificateName;
  starts: number;
  expires: number;
}

export interface Renewed<Held> {
  former: Held;
  cert: string;
  key: string;
}

/** One host's side of a renewal. */
export interface Holder<Held extends HeldCertificate> {
  clock: () => number;
  signers: () => Signer[];
  held: () => Promise<Held[]>;
  newKey: () => { publicKey: string; privateKey: string };
  /** `now` is the cluster's time. */
  install: (renewed: Renewed<Held>[], now: number) => Promise<void>;
}

export interface Pass {
  /** Why the host cannot renew. */
  fault?: string;
  /** Until the next pass. */
  pauseMs: number;
}

/** One that has yet to start was issued by a clock that has since been set back. */
export const isDue = ({ starts, expires }: HeldCertificate, { now, lifetimeMs }: Terms): boolean =>
  lifetimeMs >= MIN_RENEWED_SECONDS * 1000 && (starts > now || dueAtOf(expires, lifetimeMs) <= now);

/** Checks in with every signer, and has one of them renew what is due. */
export async function renewalPass<Held extends HeldCertificate>(
  holder: Holder<Held>,
  lastFault?: string,
): Promise<Pass> {
  const held = await holder.held();
  const { willing, refusals } = await checkIn(holder, held, lastFault);
  for (const { signer, terms } of willing) {
    const due = held.filter((certificate) => isDue(certificate, terms));
    try {
      if (due.length > 0) {
        await holder.install(await request(holder, signer, due), terms.now);
        // The others must know the new identity before the host may go off, or it could not come back by itself.
        await checkIn(holder, await holder.held());
      }
      return { pauseMs: Math.max(RETRY_MS, checkInIntervalOf(terms.lifetimeMs)) };
    } catch (error) {
      refusals.unshift(`with ${signer.name}: ${messageOf(error)}`);
    }
  }
  return { fault: refusals.join('; '), pauseMs: RETRY_MS };
}

async function checkIn<Held extends HeldCertificate>(
  holder: Holder<Held>,
  held: Held[],
  fault?: string,
): Promise<{ willing: { signer: Signer; terms: Terms }[]; refusals: string[] }> {
  const expires = Math.min(...held.map((each) => each.expires));
  const answers = await Promise.all(
    holder.signers().map((signer) =>
      signer.checkIn({ clock: holder.clock(), expires, fault }).then(
        (terms) => ({ signer, terms }),
        (error: unknown) => `${signer.name}: ${messageOf(error)}`,
      ),
    ),
  );
  return {
    willing: answers.filter((answer) => typeof answer !== 'string'),
    refusals: answers.filter((answer) => typeof answer === 'string'),
  };
}

/** With new keys, so that a stolen one is of use only until its certificate ends. */
async function request<Held extends HeldCertificate>(
  holder: Holder<Held>,
  signer: Signer,
  due: Held[],
): Promise<Renewed<Held>[]> {
  const requests = due.map((former) => ({ former, ...holder.newKey() }));
  const certs: PemsByName = await signer.sign(
    Object.fromEntries(requests.map((each) => [each.former.name, each.publicKey])),
  );
  // What is left of a role that the host has lost is passed over.
  return requests.flatMap(({ former, privateKey: key }) => {
    const cert = certs[former.name];
    return cert ? { former, cert, key } : [];
  });
}
