import type { ClusterRecord } from '../../../cluster/record.ts';
import {
  CERTIFICATE_NAMES,
  CERTIFICATES,
  type NamedHost,
  type NamingSettings,
} from '../../../cluster/upkeep/certificates.ts';
import { same } from '../../../util/compare.ts';
import { isSameAddress } from '../../../util/ip.ts';
import { count } from '../../../util/words.ts';
import { type CheckIn, checkInIntervalOf, dueAtOf, type PemsByName, type Terms } from '../renewal/protocol.ts';
import type { Identity } from '../renewal/trust.ts';
import { type CheckInNote, lastIdentityOf, namedHostOf, overdueHosts, whyNotAdmit } from './admission.ts';
import type { Journal } from './journal.ts';
import type { Lookout } from './lookout.ts';
import type { Surroundings } from './surroundings.ts';
import { lifetimeIn, recordedHost, whyMayBeStale } from './view.ts';

/** This host's own daemon needs no identity: it can read the CA keys. */
export type Caller = Identity | 'self';

interface Listed {
  host: NamedHost;
  record: ClusterRecord;
}

/** A control-plane host's side of a renewal. A refusal is an error that gives the reason. */
export class Signing {
  readonly #around: Surroundings;
  readonly #lookout: Lookout;
  readonly #journal: Journal;
  readonly #startedAt: number;
  readonly #notes: Map<string, CheckInNote>;
  #isSaved = true;

  constructor(around: Surroundings, lookout: Lookout, journal: Journal, notes: Record<string, CheckInNote> = {}) {
    this.#around = around;
    this.#lookout = lookout;
    this.#journal = journal;
    this.#notes = new Map(Object.entries(notes));
    this.#startedAt = around.uptime();
  }

  async checkIn(caller: Caller, { clock, expires, fault }: CheckIn): Promise<Terms> {
    const listed = await this.#find(caller);
    const { name } = listed.host;
    this.#lookout.noteClock(name, clock);
    const terms = this.#admit(caller, listed);
    const former = this.#notes.get(name);
    const identityExpires = caller === 'self' ? former?.identityExpires : lastIdentityOf(caller, terms, former);
    const note = { identityExpires, expires, dueAt: dueAtOf(expires, terms.lifetimeMs), fault };
    this.#notes.set(name, note);
    this.#isSaved &&= same(former, note);
    this.#requireAuthority(listed.record, terms);
    return terms;
  }

  async sign(caller: Caller, publicKeys: PemsByName): Promise<PemsByName> {
    const listed = await this.#find(caller);
    const { host, record } = listed;
    const terms = this.#admit(caller, listed);
    this.#requireAuthority(record, terms);
    if (this.#lookout.view?.awaitsClocks) throw new Error("it has yet to compare its clock with the other hosts'");
    const site = { ...(record.settings as unknown as NamingSettings), certificateSerial: record.certificateSerial };
    const certs: PemsByName = {};
    for (const name of CERTIFICATE_NAMES) {
      const [{ heldBy, spec }, publicKey] = [CERTIFICATES[name], publicKeys[name]];
      if (publicKey && heldBy(host)) certs[name] = await this.#around.certify(spec(host, site), publicKey, terms);
    }
    // The keys may be newer than the record that admitted the caller.
    this.#admit(caller, await this.#find(caller));
    const issued = Object.keys(certs).length;
    if (issued > 0) this.#journal.noteRenewal(`renew ${count(issued, 'certificate')} of ${host.name}`, terms.now);
    return certs;
  }

  /** Of a caller that it would sign for. */
  async nameOf(caller: Caller): Promise<string> {
    const listed = await this.#find(caller);
    this.#requireAuthority(listed.record, this.#admit(caller, listed));
    return listed.host.name;
  }

  /** Undefined until every host has had time to check in. */
  overdue(): Record<string, string> | undefined {
    const [record, now] = [this.#lookout.view?.record, this.#lookout.now()];
    if (!record || now === undefined) return undefined;
    const hasListened = this.#around.uptime() - this.#startedAt > 2 * checkInIntervalOf(lifetimeIn(record));
    return hasListened ? overdueHosts(record, Object.fromEntries(this.#notes), now) : undefined;
  }

  /** A host that has left would else be late for good. */
  async forgetDeparted(): Promise<void> {
    const record = this.#lookout.view?.record;
    for (const name of Object.keys(this.overdue() ?? {})) {
      if ((record && recordedHost(record, name)) || (await this.#around.findServed(name))) continue;
      this.#notes.delete(name);
      this.#isSaved = false;
    }
  }

  async save(): Promise<void> {
    if (this.#isSaved) return;
    this.#isSaved = true;
    await this.#around
      .save('check-ins', { version: 1, hosts: Object.fromEntries(this.#notes) })
      .catch((error: unknown) => {
        this.#isSaved = false;
        throw error;
      });
  }

  /** By the record as it is now, so that a removal counts at once. */
  async #find(caller: Caller): Promise<Listed> {
    const record = await this.#around.readRecord();
    if (!record || !this.#around.settings().apiServer) throw new Error('it signs no certificates');
    const name = caller === 'self' ? this.#around.self : caller.name;
    const recorded = recordedHost(record, name);
    const host = recorded ? namedHostOf(recorded) : await this.#around.findServed(name);
    if (!host || (caller !== 'self' && !isSameAddress(host.ip, caller.ip)))
      throw new Error(`its record does not list ${name} at that address`);
    return { host, record };
  }

  #admit(caller: Caller, { host, record }: Listed): Terms {
    const now = this.#lookout.now();
    if (now === undefined) throw new Error(this.#lookout.view ? "the hosts' clocks disagree" : 'it is starting');
    const objection = caller !== 'self' && whyNotAdmit(caller, record, now, this.#notes.get(host.name));
    if (objection) throw new Error(`it refuses ${host.name}, since ${objection}`);
    return { now, lifetimeMs: lifetimeIn(record) };
  }

  #requireAuthority(record: ClusterRecord, { now }: Terms): void {
    const { view } = this.#lookout;
    const objection = view && whyMayBeStale(view, record);
    if (objection) throw new Error(objection);
    if ((record.keys.expires ?? Number.POSITIVE_INFINITY) <= now)
      throw new Error('a CA has expired: run garboard rotate ca');
  }
}
