import type { Backup } from '../../src/backup/opened.ts';
import { madeBy } from '../../src/cluster/backups/names.ts';
import type { Datacenter } from './datacenter.ts';
import { digestOfText } from './fake-pki.ts';
import type { ApiData } from './kubernetes.ts';
import { failed, linked, type Machine, running } from './machine.ts';
import { endOf, etcdAdmits, PATHS } from './tls.ts';

export interface Snapshot {
  clusterId: string;
  revision: number;
  api: ApiData;
  etcdVersion?: string;
  altered?: string;
}

export interface SavedBackup extends Backup {
  name: string;
  label: string;
}

export interface ScheduledBackup extends Backup {
  name: string;
  folder: string;
  damaged?: boolean;
}

/** All that one member has, with or without a quorum. */
export function snapshotOf(datacenter: Datacenter, machine: Machine): Snapshot {
  const { data } = machine;
  const cluster = datacenter.clusters.find(({ id }) => id === data?.clusterId);
  const api = cluster?.connected.has(machine) ? cluster.api : data?.api;
  if (!data || !api) throw failed(machine, 'there is no member data');
  return {
    clusterId: data.clusterId,
    revision: data.writes,
    api: { ...api },
    etcdVersion: machine.units.etcd?.ran,
    altered: data.altered,
  };
}

/** What `backup.sh` does on a control-plane host. */
export function takeBackup(datacenter: Datacenter, machine: Machine): [Backup, Snapshot] {
  const { record, keys, files, label } = machine;
  const { now } = datacenter.clock;
  if (!record?.cluster || !keys || !files['/opt/garboard/backup.sh']) throw failed(machine, 'backup.sh: no such file');
  const client = endOf(files, PATHS.toEtcd, PATHS.etcdCa);
  const member = (files['/etc/garboard/backup.json']?.text?.match(/\d+\.\d+\.\d+\.\d+/g) ?? [])
    .flatMap((ip) => datacenter.at(ip) ?? [])
    .find(
      (each) =>
        linked(machine, each) &&
        running(each, 'etcd', now) &&
        datacenter.memberOn(each)?.isLearner === false &&
        etcdAdmits(each, client, now),
    );
  if (!member) throw failed(machine, 'no etcd member answered');
  const snapshot = snapshotOf(datacenter, member);
  const text = JSON.stringify(snapshot);
  const backup: Backup = {
    created: now,
    host: label,
    record: { ...record, cluster: record.cluster },
    keys,
    encrypted: false,
    size: text.length,
    snapshot: {
      size: text.length,
      sha256: digestOfText(text),
      encryptionKeys: [...new Set(Object.values(snapshot.api.secrets))].sort(),
      async *read() {
        yield Buffer.from(text);
      },
    },
  };
  return [backup, snapshot];
}

const folderOf = ({ files }: Machine): string => JSON.parse(files['/etc/garboard/backup.json']?.text ?? '{}').folder;

export const ownBackupsOf = ({ record, label, scheduledBackups }: Machine): ScheduledBackup[] =>
  scheduledBackups.filter(({ name }) => madeBy(record?.uid ?? '', label, [name]).length > 0);

export const hasGoodBackup = (machine: Machine): boolean =>
  ownBackupsOf(machine).some(({ folder, damaged }) => folder === folderOf(machine) && !damaged);

/** `backup.sh trial`, which records its failure and then throws it. */
export function runBackup(datacenter: Datacenter, machine: Machine): void {
  const { backupFault, lacksBackupRoom: noRoom, backupStatus, label } = machine;
  try {
    if (backupFault || noRoom) throw failed(machine, backupFault ?? 'not enough disk space for a backup');
    const [backup] = takeBackup(datacenter, machine);
    const { created, record } = backup;
    const time = new Date(created).toISOString().replace(/[-:]|\.\d+/g, '');
    const name = `${record.site}_${record.uid.slice(0, 8)}_${label}_${time}.tar`;
    const others = machine.scheduledBackups.filter((each) => each.name !== name);
    machine.scheduledBackups = [...others, { ...backup, name, folder: folderOf(machine) }];
    machine.backupStatus = { lastGood: created };
  } catch (error) {
    machine.backupStatus = { lastGood: backupStatus?.lastGood, error: error.evidence, noRoom };
    throw error;
  }
}
