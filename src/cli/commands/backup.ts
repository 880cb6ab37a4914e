import { openBackup } from '../../backup/read.ts';
import { GarboardError, usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { type BackupSummary, backup, listBackups, verifyBackup } from '../../operations/backup.ts';
import { placeOf } from '../../operations/stored-backups/fetch.ts';
import { describeUnreachable, type ListedBackup } from '../../operations/stored-backups/find.ts';
import { ownAuthoritiesIn } from '../../pki/origin.ts';
import { omissionsOf, siteFromRecord } from '../../site/load/from-record.ts';
import { namesOf } from '../../util/compare.ts';
import { inSeconds, isoTime } from '../../util/time.ts';
import { megabytes, oneLine } from '../output/progress.ts';
import { printStoredSite } from '../output/stored-site.ts';
import { harmless, interruption, print, printJson, table, tell } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

interface OpenFlags {
  identity?: string[];
  json?: boolean;
}

export async function backupCommand(
  source: SiteSource,
  { output, recipient, json }: { output?: string; recipient?: string[]; json?: boolean },
): Promise<ExitCode> {
  if (!output) throw usageError('backup needs --output FILE', 'Name the file to write.');
  const signal = interruption();
  const summary = await backup(await loadFrom(source, signal), { output, recipients: recipient, signal });
  if (json) printJson(summary);
  else print(`Wrote ${output}.\n${summaryText(summary)}`);
  return EXIT.done;
}

export async function listCommand(source: SiteSource, { json }: { json?: boolean }): Promise<ExitCode> {
  const signal = interruption();
  const list = await listBackups(await loadFrom(source, signal), { signal });
  for (const line of describeUnreachable(list.unreachable)) tell(oneLine(line));
  if (json) printJson(list);
  else print(listText(list.backups));
  return EXIT.done;
}

export function listText(backups: ListedBackup[]): string {
  if (backups.length === 0) return 'No backups were found.';
  const rows = backups.map((each) => [
    each.name,
    inSeconds(isoTime(each.created)),
    megabytes(each.size),
    each.encrypted ? 'yes' : 'no',
    placeOf(each),
    oneLine(each.location),
  ]);
  return table([['NAME', 'TAKEN', 'SIZE', 'ENCRYPTED', 'PLACE', 'FOLDER'], ...rows]);
}

export async function verifyCommand(file: string, { identity, json }: OpenFlags): Promise<ExitCode> {
  const summary = await verifyBackup(file, { identities: identity, signal: interruption() }).catch(asFailure);
  if (json) printJson(summary);
  else print(`${file} is a valid backup.\n${summaryText(summary)}`);
  return EXIT.done;
}

export async function siteCommand(file: string, { identity, json }: OpenFlags): Promise<ExitCode> {
  const { record, keys } = await openBackup(file, { identities: identity, signal: interruption() }).catch(asFailure);
  printStoredSite(
    siteFromRecord(record.cluster),
    omissionsOf(record.cluster, ownAuthoritiesIn(keys)),
    'A backup',
    json,
  );
  return EXIT.done;
}

function summaryText({ name, uid, created, host, versions, hosts, size, encrypted }: BackupSummary): string {
  return harmless(
    [
      `  cluster   ${name} (${uid})`,
      `  taken     ${inSeconds(isoTime(created))} on ${host}`,
      `  versions  Kubernetes ${versions.kubernetes}, etcd ${versions.etcd}`,
      `  hosts     ${namesOf(hosts)}`,
      `  file      ${megabytes(size)}, ${encrypted ? 'encrypted' : "not encrypted: it contains the cluster's private keys"}`,
    ].join('\n'),
  );
}

/** What `restore` refuses is here only a check that failed. */
function asFailure(error: unknown): never {
  if (!(error instanceof GarboardError) || error.exitCode !== EXIT.refused) throw error;
  throw new GarboardError(error.code, error.message, {
    fix: error.fix,
    evidence: error.evidence,
    cause: error,
    exitCode: EXIT.failed,
  });
}
