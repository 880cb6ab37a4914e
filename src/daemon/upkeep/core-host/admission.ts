import type { ClusterRecord, RecordedHost } from '../../../cluster/record.ts';
import { holdsCertificates, type NamedHost } from '../../../cluster/upkeep/certificates.ts';
import { MIN_RENEWED_SECONDS } from '../../../cluster/upkeep/settings.ts';
import { joinsByScript } from '../../../schema/roles.ts';
import { unique } from '../../../util/lists.ts';
import { HOUR_MS, isoTime } from '../../../util/time.ts';
import type { Terms } from '../renewal/protocol.ts';
import type { Identity } from '../renewal/trust.ts';
import { toleranceOf } from './clock.ts';
import { lifetimeIn, recordedHost } from './view.ts';

/** What a signer keeps of a host's last check-in. */
export interface CheckInNote {
  /** The end of the last identity that it showed while that was valid. */
  identityExpires?: number;
  dueAt: number;
  expires: number;
  fault?: string;
}

export const namedHostOf = ({ name, ip, externalIp, roles, settings }: RecordedHost): NamedHost => ({
  name,
  ip,
  externalIp,
  roles,
  secondaryIp: settings?.secondaryIp as string | undefined,
});

/** Why a listed host's identity gives it no certificate. */
export function whyNotAdmit(
  identity: Identity,
  record: ClusterRecord,
  now: number,
  note?: CheckInNote,
): string | undefined {
  if (identity.serial !== (record.certificateSerial ?? 0))
    return 'its identity is from before a rotation: run garboard apply';
  // A host that was off has the last one. An older one comes from a copy of its disk.
  const isLast = identity.expires >= (note?.identityExpires ?? Number.POSITIVE_INFINITY);
  return identity.expires > now || isLast
    ? undefined
    : 'its identity has expired, and is not known to be the last that it had: run garboard apply';
}

/** The end of a host's last identity, once it has shown this one. An older one must not take that place. */
export function lastIdentityOf(
  { expires }: Identity,
  { now, lifetimeMs }: Terms,
  note?: CheckInNote,
): number | undefined {
  const noted = note?.identityExpires;
  if (expires <= now) return noted;
  // One that ends later than a new one would is from a longer lifetime, or from a clock that has been set back.
  return noted !== undefined && noted <= now + lifetimeMs + toleranceOf(lifetimeMs)
    ? Math.max(noted, expires)
    : expires;
}

export const checksIn = (host: RecordedHost): boolean =>
  holdsCertificates(host) && (host.joined === true || !joinsByScript(host));

const graceOf = (lifetimeMs: number): number => Math.min(HOUR_MS, lifetimeMs / 5);

/** The hosts that should have renewed by now, each with what is known of the cause. */
export function overdueHosts(
  record: ClusterRecord,
  notes: Record<string, CheckInNote>,
  now: number,
): Record<string, string> {
  const lifetimeMs = lifetimeIn(record);
  if (lifetimeMs < MIN_RENEWED_SECONDS * 1000) return {};
  // One that joined by script is known by its check-ins before any run has seen it.
  const isKnown = (name: string): boolean => {
    const host = recordedHost(record, name);
    return !host || holdsCertificates(host);
  };
  const hosts = unique([
    ...record.hosts.filter(checksIn).map(({ name }) => name),
    ...Object.keys(notes).filter(isKnown),
  ]);
  return Object.fromEntries(
    hosts.flatMap((name): [string, string][] => {
      const note = notes[name];
      if (!note) return [[name, 'It has never checked in.']];
      if (now < note.dueAt + (note.fault ? 0 : graceOf(lifetimeMs))) return [];
      return [
        [
          name,
          `The first ends at ${isoTime(note.expires)}. ${note.fault ? `Cause: ${note.fault}` : 'It does not check in.'}`,
        ],
      ];
    }),
  );
}
