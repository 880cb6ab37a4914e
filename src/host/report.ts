import * as z from 'zod';
import { readBackupName } from '../cluster/backups/names.ts';
import { NETWORK_PARTS, PEER_FAULTS } from '../cluster/daemon/network-daemon.ts';
import { type ClusterKeys, clusterKeysSchema, PROVIDERS } from '../cluster/keys.ts';
import type { FileState, HostFacts, HostState } from '../cluster/observed.ts';
import type { PackageManager } from '../cluster/packages.ts';
import { readRecord } from '../cluster/read-record.ts';
import { damageIn } from '../etcd/damage.ts';
import { parseWalHead } from '../etcd/wal.ts';
import { sha256Of } from '../system/digest.ts';
import { jsonOf } from '../util/json.ts';
import type { Architecture } from '../versions/software.ts';
import { isDnsAnswer } from './dns-query.ts';
import type { HostReport } from './host.ts';
import { type Rows, rowsOf } from './rows.ts';
import { storageStateOf } from './storage.ts';
import { type Interval, ipv6AddressesOf, mountsOf, surveyOf } from './survey.ts';

const ARCHITECTURES: Record<string, Architecture> = { x86_64: 'amd64', aarch64: 'arm64' };

const backupStatus = z.object({
  lastGood: z.number().optional(),
  error: z.string().optional(),
  noRoom: z.boolean().optional(),
  remote: z.boolean().optional(),
});

const networkReport = z.object({
  faults: z.partialRecord(z.enum(NETWORK_PARTS), z.string()),
  peers: z.record(z.string(), z.enum(PEER_FAULTS)),
  probeSeconds: z.number().optional(),
});

const appliedSettings = z.object({
  files: z.record(z.string(), z.object({ recipe: z.string(), restart: z.array(z.string()) })),
  sysctls: z.record(z.string(), z.string()),
  modules: z.array(z.string()),
  programs: z.array(z.string()),
});

/** Adds the texts that a host has left out. All three maps are by path. */
type CompleteTexts = (digests: Map<string, string>, sent: Map<string, string>) => Map<string, string>;

/** Reads what `inspect.sh` prints. */
export function parseReport(
  output: string,
  interval: Interval,
  complete: CompleteTexts = (_digests, sent) => sent,
): HostReport {
  const { rows, texts } = rowsOf(output);
  const [[recordText], [keysText], images, [wal]] = [texts('record'), texts('keys'), texts('images'), texts('wal')];
  const { record, unreadable } = recordText === undefined ? {} : readRecord(jsonOf(recordText));
  // A run that was killed just after it wrote the record left that record's keys under their temporary name.
  const named = texts('nextKeys').find((text) => sha256Of(text) === record?.cluster?.keys.all);
  const [source, revision, term] = texts('staged')[0]?.split(' ') ?? [];
  const survey = new Map(rows('survey').map(([name = '', ...text]) => [name, text.join('\t')]));
  const encryptionKeys = texts('encryption').map(encryptionKeysIn)[0];
  const unlisted = rows('unlisted').map(([path, ...text]) => [path, text.join('\t')]);
  const shown = new Map(rows('shown').map(([unit, expires]) => [unit, expires]));
  const state: HostState = {
    facts: factsOf(rows, ipv6AddressesOf(survey.get('ipv6'))),
    record,
    unreadableRecord: unreadable,
    keysDigest: keysText === undefined ? undefined : sha256Of(keysText),
    trustedAuthorities: digestsIn(texts('authority')),
    keysInUse: encryptionKeys && {
      encryption: encryptionKeys.map(({ name }) => name),
      serviceAccounts: digestsIn(texts('tokenKeys')),
    },
    unlistedFiles: unlisted.length > 0 ? Object.fromEntries(unlisted) : undefined,
    files: filesOf(rows, complete),
    occupied: texts('occupied'),
    units: Object.fromEntries(
      rows('unit').map(([name, active, enabled, healthy, startedWith, healthyWith]) => [
        name,
        {
          active: active === 'yes',
          enabled: enabled === 'yes',
          healthy: healthy === 'yes',
          ...(healthy === 'hung' && { hung: true }),
          ...(shown.has(name) && { shownUntil: Number(shown.get(name)) }),
          startedWith: given(startedWith),
          healthyWith: given(healthyWith),
        },
      ]),
    ),
    predecessors: predecessorsOf(rows),
    missingTools: texts('missing'),
    kernelGaps: texts('gap'),
    images: images.length > 0 ? images.flatMap((names) => names.split(' ')).filter(Boolean) : undefined,
    etcdData: wal === undefined ? undefined : parseWalHead(Buffer.from(wal, 'base64')),
    hasEtcdBootstrap: rows('bootstrap').length > 0,
    podRanges: texts('podNetwork')[0]?.match(/(?<="subnet": ")[\da-f.:/]+/g) ?? undefined,
    network: valid(networkReport, jsonOf(texts('network')[0]?.split('\n')[1])),
    upkeepFaults: texts('upkeepFaults')[0]?.match(/.+/g) ?? undefined,
    settings: valid(appliedSettings, jsonOf(texts('settings')[0])),
    settingsDrift: rows('settingDrift').length > 0 ? texts('settingDrift') : undefined,
    etcdInvocation: texts('etcdInvocation')[0],
    etcdDamage: damageIn(texts('etcdLog')),
    credentials: Object.fromEntries(rows('credential').map(([path, status]) => [path, verdictOf(status)])),
    resolvesNames: texts('dns').map(isDnsAnswer)[0],
    staged: source ? { source, revision: Number(revision), term: term ? Number(term) : undefined } : undefined,
    backup: valid(backupStatus, jsonOf(texts('backup')[0])),
    defaultBackups: texts('defaultBackup').filter((name) => readBackupName(name)?.kind === 'scheduled'),
    triedBackupTarget: texts('backupTried')[0],
    safetyBackups: texts('safetyBackup'),
    missingEtcdMount: texts('unmounted')[0],
    disks: Object.fromEntries(rows('disk').map(([use, device, folder, holds]) => [use, { device, folder, holds }])),
    storage: storageStateOf(rows),
    localVolumeFolders: texts('localFolder'),
    survey: surveyOf(
      survey,
      { leftovers: texts('leftover'), usedFolders: texts('used'), mounts: mountsOf(rows('mount')) },
      interval,
    ),
  };
  return { state, encryptionKeys, keys: valid(clusterKeysSchema, jsonOf(named ?? keysText)) };
}

function factsOf(rows: Rows, ipv6: string[]): HostFacts {
  const facts = new Map(rows('fact').map(([name, value]) => [name, value?.trim()]));
  const text = (name: string): string => facts.get(name) ?? '';
  return {
    machineId: text('machineId'),
    bootId: text('bootId'),
    arch: ARCHITECTURES[text('machine')],
    kernel: text('kernel'),
    system: facts.get('system'),
    hasSystemd: facts.has('systemd'),
    packageManager: facts.get('packageManager') as PackageManager | undefined,
    cgroupV2: facts.has('cgroupV2'),
    inContainer: facts.has('container'),
    resolvConf: text('resolvConf'),
    hasNameserver: facts.has('nameserver'),
    addresses: text('addresses')
      .split(' ')
      .filter((address) => address && !address.startsWith('127.'))
      .concat(ipv6),
    hasFirewalld: facts.has('firewalld'),
    hasAppArmor: facts.has('appArmor'),
    ...(facts.has('raInterfaces') && { raInterfaces: text('raInterfaces').split(' ') }),
    managers: rows('manager').length > 0 ? (rows('manager').flat() as HostFacts['managers']) : undefined,
    glibc: facts.get('glibc'),
    hasClosedEtcdPath: facts.has('closedEtcdPath') || undefined,
    sshPort: Number(text('sshPort')) || undefined,
  };
}

function predecessorsOf(rows: Rows): HostState['predecessors'] {
  const isNoted = rows('predecessorsNoted').length > 0;
  const units = rows('predecessor').map(([name, form, inPlace, active, healthy]) => [
    name,
    { form, inPlace: inPlace === 'yes', active: active === 'yes', healthy: healthy === 'yes' },
  ]);
  return isNoted || units.length > 0 ? { isNoted, units: Object.fromEntries(units) } : undefined;
}

function filesOf(rows: Rows, complete: CompleteTexts): Record<string, FileState> {
  const byPath = (tag: string): Map<string, string> =>
    new Map(rows(tag).map(([path = '', ...fields]) => [path, fields.join('\t')]));
  const [found, digests] = [byPath('found'), byPath('digest')];
  const texts = complete(digests, byPath('text'));
  return Object.fromEntries(
    rows('owned').map(([path = '', kind, mode, recipe = '', stamp, expires]): [string, FileState] => {
      const [actualMode, size, time, target] = found.get(path)?.split('\t') ?? [];
      const actual = kind === 'link' ? target : kind === 'binary' ? `${size}:${time}` : digests.get(path);
      const condition =
        actualMode === undefined ? 'deleted' : actual === stamp && actualMode === mode ? 'intact' : 'edited';
      return [
        path,
        {
          recipe,
          condition,
          text: kind === 'link' ? target : kind === 'text' ? texts.get(path) : undefined,
          expires: given(expires) ? Number(expires) : undefined,
        },
      ];
    }),
  );
}

const digestsIn = (bundles: string[]): string[] =>
  bundles.flatMap((bundle) => bundle.split(/(?=-----BEGIN)/).map(sha256Of));

const encryptionKeysIn = (config: string): ClusterKeys['encryption'] =>
  [...config.matchAll(/- name: (\S+)\n +secret: "?([\w+/=]+)/g)].map(({ 1: name = '', 2: secret = '', index }) => {
    const last = config
      .slice(0, index)
      .match(/\w+(?=:\n +keys:)/g)
      ?.at(-1);
    const provider = PROVIDERS.find((each) => each === last && each !== 'secretbox');
    return { name, secret, ...(provider && { provider }) };
  });

/** Only a user whom the API knows gets a 403. */
const verdictOf = (status = ''): NonNullable<HostState['credentials']>[string] =>
  ['200', '403'].includes(status) ? 'accepted' : status === '401' ? 'rejected' : 'unanswered';

const given = (field: string | undefined): string | undefined => (field === '-' ? undefined : field);

const valid = <Value>(schema: z.ZodType<Value>, value: unknown): Value | undefined => schema.safeParse(value).data;
