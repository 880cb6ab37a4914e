import type { Contents } from '../backup/check.ts';
import type { OpenOptions } from '../backup/opened.ts';
import { openBackup } from '../backup/read.ts';
import { requireFreeOutput, saveBackup } from '../backup/save.ts';
import type { Observed } from '../cluster/observed.ts';
import type { ClusterRecord } from '../cluster/record.ts';
import { GarboardError } from '../errors/error.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import { requireCluster } from '../observe/require-cluster.ts';
import { checkAgreement } from '../plan/core/agreement.ts';
import { membersOf } from '../plan/core/members.ts';
import { readRecipient } from '../schema/fields/backup-fields.ts';
import { isControlPlane } from '../schema/roles.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { OutputError } from '../system/output-file.ts';
import type { ReadOptions } from './options.ts';
import { type BackupList, findBackups } from './stored-backups/find.ts';

export interface BackupOptions extends ReadOptions {
  /** A file that does not exist yet. */
  output: string;
  /** age public keys. With none, those of the site's `backup.recipients`. */
  recipients?: string[];
}

/** What a backup holds, with no secret. */
export interface BackupSummary {
  name: string;
  uid: string;
  /** Milliseconds since 1970. */
  created: number;
  /** The host that made it. */
  host: string;
  versions: ClusterRecord['versions'];
  hosts: Pick<ClusterRecord['hosts'][number], 'name' | 'ip' | 'roles'>[];
  /** Of the file, in bytes. */
  size: number;
  encrypted: boolean;
}

/** Writes one file that can rebuild the cluster. It takes no lock and changes nothing on the hosts. */
export async function backup(loaded: LoadedSite, options: BackupOptions): Promise<BackupSummary> {
  const { site } = loaded;
  const { output, signal } = options;
  const recipients = options.recipients?.length ? options.recipients.map(checked) : (site.backup?.recipients ?? []);
  await requireFreeOutput(output);
  return withRealWorld(loaded, { signal }, async (world) => {
    const observer = new Observer(world, site);
    const observed = await observer.observe('etcd');
    requireCluster(site.name, observed);
    const members = membersOf(site, observed);
    const split = checkAgreement(observed, members);
    if (split) throw new GarboardError('backup-failed', split.message, { fix: split.fix });
    const reasons = Object.entries(observed.unreachable).map(
      ([name, { reason }]) => `${name} is unreachable: ${reason}`,
    );
    // The script of an earlier release takes its own host's member, whatever that holds.
    const isIntact = (name: string): boolean => !members.some((member) => member.name === name && member.damage);
    for (const name of sourcesOf(observed).sort((a, b) => Number(isIntact(b)) - Number(isIntact(a)))) {
      try {
        const saving = { output, recipients, signal, label: `the backup from ${name}` };
        const saved = await saveBackup((sink) => observer.host(name).makeBackup(sink), saving);
        return summaryOf({ ...saved, encrypted: recipients.length > 0 });
      } catch (error) {
        signal?.throwIfAborted();
        if (!(error instanceof GarboardError) || error instanceof OutputError) throw error;
        reasons.push(`${name}: ${error.message}`, ...(error.evidence ? [error.evidence.replace(/^/gm, '  ')] : []));
      }
    }
    throw new GarboardError('backup-failed', 'no control-plane host could make a backup', {
      evidence: reasons.join('\n') || "no control-plane host has the cluster's current record",
      fix: 'See garboard status. A backup needs etcd quorum, and a control-plane host on which apply has finished.',
    });
  });
}

/** The backups on the hosts and in S3, whose names `restore` takes. It takes no lock, and needs neither etcd nor the API. */
export function listBackups(loaded: LoadedSite, { signal }: ReadOptions = {}): Promise<BackupList> {
  return withRealWorld(loaded, { signal }, async (world) => {
    const { copies, unreachable } = await findBackups(world, loaded.site);
    return { backups: copies.map(({ listed }) => listed), unreachable };
  });
}

/** Checks that a backup can be read and is intact. It contacts no host. */
export async function verifyBackup(path: string, options: OpenOptions = {}): Promise<BackupSummary> {
  return summaryOf(await openBackup(path, options));
}

/** The control-plane hosts, newest record first. One from before a restore may read another etcd, and is left out. */
function sourcesOf({ hosts, cluster }: Observed): string[] {
  return Object.entries(hosts)
    .flatMap(([name, { record }]) =>
      record?.cluster &&
      record.uid === cluster?.uid &&
      record.cluster.epoch === cluster.record?.epoch &&
      isControlPlane(record.host)
        ? [{ name, serial: record.cluster.serial }]
        : [],
    )
    .sort((a, b) => b.serial - a.serial)
    .map(({ name }) => name);
}

function checked(text: string, index: number): string {
  const recipient = readRecipient(text);
  if (typeof recipient === 'string') return recipient;
  throw new GarboardError('invalid-recipient', `recipient ${index + 1}: ${recipient.message}`, {
    fix: recipient.fix,
  });
}

function summaryOf(backup: Contents & { size: number; encrypted: boolean }): BackupSummary {
  const { record, created, host, size, encrypted } = backup;
  const hosts = record.cluster.hosts.map(({ name, ip, roles }) => ({ name, ip, roles }));
  return {
    name: record.site,
    uid: record.uid,
    created,
    host,
    versions: record.cluster.versions,
    hosts,
    size,
    encrypted,
  };
}
