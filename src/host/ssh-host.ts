import { createReadStream } from 'node:fs';
import { dirname } from 'node:path/posix';
import { keysText } from '../cluster/keys.ts';
import { ETCD_BOOTSTRAP, HISTORY, KEYS, RECORD, SAFETY_BACKUPS } from '../cluster/paths.ts';
import type { UnitName } from '../cluster/units.ts';
import { UPKEEP_HISTORY } from '../cluster/upkeep/settings.ts';
import { DECLARED_UNITS, UNIT_NAMES, unitNamed } from '../desired/units.ts';
import type { Site } from '../schema/site.ts';
import { digestOf } from '../util/digest.ts';
import { hostPort } from '../util/ip.ts';
import { jsonText } from '../util/json.ts';
import { adoptionMethods } from './adoption-methods.ts';
import { artifactMethods } from './artifact-methods.ts';
import { kernelCall, probeText, TEARDOWNS } from './declarations.ts';
import { etcdMethods } from './etcd-methods.ts';
import type { FileToWrite, Host, HostTarget } from './host.ts';
import { inspectionOf } from './inspection.ts';
import { KnownTexts } from './known-texts.ts';
import { takeLock } from './lock.ts';
import { excerptOf } from './log-excerpt.ts';
import { parseReport } from './report.ts';
import { scriptRunner } from './script-runner.ts';
import { type Call, commandOf, counted } from './script.ts';
import credentials from './scripts/credentials.sh?raw';
import diagnose from './scripts/diagnose.sh?raw';
import disks from './scripts/disks.sh?raw';
import etcd from './scripts/etcd.sh?raw';
import files from './scripts/files.sh?raw';
import inspect from './scripts/inspect.sh?raw';
import predecessor from './scripts/predecessor.sh?raw';
import remove from './scripts/remove.sh?raw';
import ownSettings from './scripts/settings.sh?raw';
import storage from './scripts/storage.sh?raw';
import survey from './scripts/survey.sh?raw';
import system from './scripts/system.sh?raw';
import units from './scripts/units.sh?raw';
import { Seeds } from './seeds.ts';
import { settingCalls } from './settings.ts';
import type { Shell } from './shell.ts';
import { callsFor, parseBrickHealth } from './storage.ts';

/** Enough to reach back past a stack dump. */
const LOG_LINES = 2000;
const INSPECTION = [inspect, survey, disks, storage, predecessor].join('\n');

/** What the hosts of one run have in common. */
export interface Shared {
  texts: KnownTexts;
  seeds: Seeds;
}

export const newShared = (): Shared => ({ texts: new KnownTexts(), seeds: new Seeds() });

export function sshHost(
  target: HostTarget,
  ssh: Shell,
  site: Site,
  probeSeconds: number,
  { texts, seeds }: Shared = newShared(),
): Host {
  let runId = '';
  const runner = scriptRunner(target, ssh, site, () => runId);
  const { read, change } = runner;

  const readIfPresent = (path: string): Promise<string> => read('', [`[[ ! -f ${path} ]] || cat ${path}`]);

  const probe = (unit: UnitName): string =>
    probeText(unitNamed(unit).probe({ ip: target.ip, api: { ...site.api, port: target.apiPort }, etcd: site.etcd }));

  return {
    async inspect(thorough = false) {
      const sent = Date.now();
      const calls = inspectionOf(site, target, probe, probeSeconds, thorough, texts.digestsFor(target.name));
      const output = await read(INSPECTION, calls, { bounded: true });
      return parseReport(output, [sent, Date.now()], (digests, own) => texts.complete(target.name, digests, own));
    },
    async watchUnit(unit, seconds) {
      const [verdict, restarts] = (await read(units, [['watch_unit', unit, probe(unit), probeSeconds, seconds]]))
        .trim()
        .split(' ');
      return { healthy: verdict === 'healthy', restarts: Number(restarts) };
    },
    needsReboot: async () => (await read(system, [['needs_reboot']], { bounded: true })).trim() === 'yes',
    unitLog: async (unit) => excerptOf(await read(units, [['unit_log', unit, LOG_LINES]])),
    canReach: async (ip, port) => (await read(etcd, [['can_reach', ip, port]])).trim() === 'yes',
    async tryPaths(paths) {
      const trials = paths.map(({ ip, port }) => `${commandOf(['try_path', ip, port])} &`);
      const blocked = (await read(survey, [...trials, ['wait']], { bounded: true })).split('\n');
      return paths.map((path) => ({ ...path, isOpen: !blocked.includes(`${path.ip} ${path.port}`) }));
    },
    readHistory: () => readIfPresent(HISTORY),
    readUpkeepHistory: () => readIfPresent(UPKEEP_HISTORY),
    readCredentials: () => read(credentials, [['read_credentials']], { bounded: true }),
    async updateCredentials(add, drop) {
      const call: Call = ['update_credentials', add.join('\n'), drop.join('\n')];
      await read(credentials, [call], { evenIfInterrupted: true, bounded: true });
    },
    brickHealth: async (volume) => parseBrickHealth(await read(storage, [['brick_health', volume]])),
    gather: () =>
      read(diagnose, [['gather', DECLARED_UNITS.flatMap(({ helpers = [] }) => helpers).join(' '), ...UNIT_NAMES]], {
        bounded: true,
      }),

    reconnect: () => ssh.reset(),

    lock(holder) {
      runId = holder.runId;
      return takeLock(ssh, holder);
    },

    writeRecord: (record, keys) =>
      change('', [
        ['install', '-d', '-m', '700', dirname(RECORD)],
        // Whichever record a killed run leaves here, the keys that it names are beside it.
        ...(keys ? [['save', `${KEYS}.next`, keysText(keys)] as const] : []),
        ...(keys === null ? [['rm', '-rf', KEYS, `${KEYS}.next`, SAFETY_BACKUPS] as const] : []),
        ['save', RECORD, jsonText(record)],
        ...(keys ? [['mv', '-fT', `${KEYS}.next`, KEYS] as const, ['sync', dirname(KEYS)] as const] : []),
      ]),
    writeHistory: (text) => change('', [['save_history', text]], { evenIfInterrupted: true, bounded: true }),
    installPackages(manager, names, from) {
      if ('variables' in from) {
        const variables = Object.entries(from.variables).map(([name, value]): Call => ['export', `${name}=${value}`]);
        return change(system, [...variables, [`install_with_${manager}`, ...names]]);
      }
      const { path, size, sha256 } = from.repository;
      const calls: Call[] = [
        ['unpack_repository', size, sha256],
        [`install_bundled_with_${manager}`, ...names],
      ];
      return change(system, calls, { payload: createReadStream(path) });
    },
    tuneKernel: (gaps) => change(system, gaps.map(kernelCall)),
    mountDisk: ({ use, device, folder }, formats) =>
      change(disks, [['mount_disk', use, device, folder, formats ? 'blank' : 'ours']]),
    writeFiles: (list, readers) =>
      change(files, [...list.flatMap(keepCall), ...list.map(stageCall), ['commit_files', ...readers]]),
    ...artifactMethods(runner, target, ssh, seeds),
    loadImages: (images) =>
      change(
        system,
        images.map(({ name, archive }) => ['load_image', name, archive]),
      ),
    async importArchive(archive, onBytes) {
      const calls: Call[] = [['require_lock'], ['import_archive', archive.size, archive.sha256]];
      return (await read(system, calls, { payload: counted(archive.read(), onBytes) })).trim().split('\n');
    },
    runUnit: (unit, verb, digest) => change(units, [['run_unit', unit, verb, digest]]),
    keepInputs: (unit, digest, paths) => change(units, [['keep_inputs', unit, digest, ...paths]]),
    rollBack: (unit) => change(units, [['roll_back', unit]]),
    stopUnits: (names, abruptly) => change(units, [[abruptly ? 'kill_units' : 'stop_units', ...names]]),
    pauseUnit: (unit, paused) => change('', [['systemctl', paused ? 'stop' : 'start', `${unit}.service`]]),
    setEtcdBootstrap: (text) =>
      change(
        '',
        text === null
          ? [
              ['rm', '-f', ETCD_BOOTSTRAP],
              ['sync', '/etc/garboard'],
            ]
          : [['save', ETCD_BOOTSTRAP, text]],
      ),
    setAsideEtcdData: () => change('', [['set_aside_etcd_data']]),
    ...etcdMethods(runner, target, site),
    ...adoptionMethods(runner, target, site, probe),
    changeStorage: (operation) => change(storage, callsFor(operation)),
    configure: (action, list) =>
      change([files, remove, ownSettings].join('\n'), settingCalls(action, list.map(stageCall))),
    runCommand: (command, seconds = 0) => read(system, [['begin_change'], ['run_command', command, seconds]]),
    reboot: () => change(system, [['reboot_soon']]),
    listen: (port) => change(etcd, [port === null ? ['stop_listening'] : ['listen', hostPort(target.ip, port)]]),
    prune: (names, paths) =>
      change(remove + TEARDOWNS, [
        ['remove_units', ...names],
        ['remove_files', ...paths],
      ]),
    clean: ({ etcdData, deletes }) =>
      change(remove + TEARDOWNS, [
        ['remove_units', ...UNIT_NAMES],
        [{ delete: 'delete_etcd_data', 'set-aside': 'set_aside_etcd_data', leave: 'true' }[etcdData]],
        [{ nothing: 'true', 'safety-backups': 'delete_safety_backups', 'kept-data': 'delete_kept_data' }[deletes]],
        ['remove_all_files'],
        ['remove_record'],
      ]),
  };
}

const keepCall = ({ file }: FileToWrite): Call[] => (file.keepsOriginal ? [['keep_original', file.path]] : []);

function stageCall({ file: { path, mode, recipe, content }, text, expires }: FileToWrite): Call {
  if (content.kind === 'link') return ['stage_link', path, recipe, content.target];
  return [
    'stage_text',
    text,
    path,
    content.kind === 'text' ? 'text' : 'secret',
    mode.toString(8),
    recipe,
    digestOf(text),
    expires ?? '-',
  ];
}
