import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { GarboardError, messageOf } from '../errors/error.ts';
import type { Host } from '../host/host.ts';
import { jsonOf } from '../util/json.ts';
import { RELEASE } from '../util/release.ts';
import { isoTime } from '../util/time.ts';
import type { HistoryEntry } from './history.ts';

const credentialSchema = z.object({
  kind: z.enum(['kubeconfig', 'join-script', 'join-token']),
  /** The user or the host that it is for. */
  subject: z.string(),
  groups: z.array(z.string()),
  expires: z.iso.datetime(),
});

const lineSchema = z.object({
  id: z.string(),
  operator: z.string(),
  command: z.string(),
  garboard: z.string(),
  issued: z.string(),
  credential: credentialSchema,
});

export type IssuedCredential = z.infer<typeof credentialSchema>;

export interface Issuer {
  operator: string;
  command: string;
}

/** Entries by the line that the hosts store. They are apart from the runs, so that neither pushes out the other. */
type Credentials = Map<string, z.infer<typeof lineSchema>>;

/** One that is still valid is never dropped. */
const MAX_EXPIRED = 1000;

/** What any of the hosts knows. */
export async function readCredentials(hosts: Host[]): Promise<Credentials> {
  return new Map((await Promise.all(hosts.map(copyOn))).flatMap((copy) => [...copy]));
}

/** Gives each host the entries that it lacks, of these and of the other hosts'. Returns the errors of those that failed. */
export async function shareCredentials(hosts: Host[], known: Credentials, now: number): Promise<unknown[]> {
  const copies = await Promise.all(hosts.map(async (host) => ({ host, copy: await copyOn(host) })));
  const all = new Map([...copies.flatMap(({ copy }) => [...copy]), ...known]);
  if (all.size === 0) return [];
  const dropped = new Set(linesToDrop(all, now));
  const outcomes = await Promise.allSettled(
    copies.map(({ host, copy }) =>
      host.updateCredentials(
        [...all.keys()].filter((line) => !copy.has(line) && !dropped.has(line)),
        [...dropped],
      ),
    ),
  );
  return outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason as unknown] : []));
}

/** It takes no lock. A credential cannot be revoked, so the caller hands out none that no host has recorded. */
export async function recordCredential(
  hosts: Host[],
  { operator, command }: Issuer,
  credential: IssuedCredential,
  now: number,
): Promise<void> {
  const entry = { id: randomUUID(), operator, command, garboard: RELEASE, issued: isoTime(now), credential };
  const errors = await shareCredentials(hosts, new Map([[JSON.stringify(entry), entry]]), now);
  if (errors.length < hosts.length) return;
  throw new GarboardError(
    'not-recorded',
    'the credential was not issued, because no host could record it in the history',
    {
      evidence: errors
        .map((error) => (error instanceof GarboardError && error.evidence) || messageOf(error))
        .join('\n'),
      fix: 'Free some space in /var/lib/garboard or /run on a control-plane or etcd host, and try again. Until then, root on a control-plane host can use /etc/kubernetes/admin.conf.',
    },
  );
}

/** With every field that a run has, for programs that read the history as a list of runs. */
export function historyEntriesOf(credentials: Credentials): HistoryEntry[] {
  return [...credentials.values()].map(({ id, operator, command, garboard, issued, credential }) => ({
    runId: id,
    operator,
    command,
    garboard,
    started: issued,
    ended: issued,
    result: 'done',
    steps: 0,
    credential,
  }));
}

function linesToDrop(all: Credentials, now: number): string[] {
  return [...all]
    .map(([line, { credential }]) => ({ line, expires: Date.parse(credential.expires) }))
    .filter(({ expires }) => expires < now)
    .sort((a, b) => b.expires - a.expires)
    .slice(MAX_EXPIRED)
    .map(({ line }) => line);
}

/** A line that is damaged, or is from a later release, is passed over and stays where it is. */
async function copyOn(host: Host): Promise<Credentials> {
  const copy: Credentials = new Map();
  for (const line of (await host.readCredentials().catch(() => '')).split('\n')) {
    const { data } = lineSchema.safeParse(jsonOf(line));
    if (data) copy.set(line, data);
  }
  return copy;
}
