import { createReadStream } from 'node:fs';
import { dirname } from 'node:path/posix';
import { digestOf } from '../cluster/digest.ts';
import { keysText } from '../cluster/keys.ts';
import { KERNEL_MODULES, NODE_TOOLS, SYSCTLS } from '../cluster/node-needs.ts';
import { ETCD_BOOTSTRAP, HISTORY, KEYS, RECORD } from '../cluster/paths.ts';
import { probeOf, UNIT_NAMES, type UnitName } from '../cluster/units.ts';
import { GarboardError } from '../errors.ts';
import type { RunOptions, SshConnection } from '../ssh/connection.ts';
import { lastLines } from '../system/exec.ts';
import type { ArtifactToPush, FileToWrite, Host, HostTarget } from './host.ts';
import { takeLock } from './lock.ts';
import { parseReport } from './report.ts';
import { type Call, commandOf, scriptOf, sysctlPath } from './script.ts';
import etcd from './scripts/etcd.sh?raw';
import files from './scripts/files.sh?raw';
import inspect from './scripts/inspect.sh?raw';
import remove from './scripts/remove.sh?raw';
import system from './scripts/system.sh?raw';
import units from './scripts/units.sh?raw';

const LOG_LINES = 15;
const EXIT_LOCK_LOST = 76;
const EXIT_DAMAGED = 77;

export function sshHost(target: HostTarget, ssh: SshConnection, probeSeconds: number): Host {
  let runId = '';

  async function read(library: string, calls: (Call | string)[], options?: RunOptions): Promise<string> {
    const { code, stdout, stderr } = await ssh.run(scriptOf(library, runId, calls), options);
    if (code === 0) return stdout;
    if (code === EXIT_LOCK_LOST)
      throw new GarboardError('lock-lost', `this run no longer holds the lock on ${target.name}`, {
        fix: 'Run the command again.',
      });
    throw new GarboardError(
      code === EXIT_DAMAGED ? 'artifact-damaged' : 'command-failed',
      `a command on ${target.name} exited with ${code}`,
      { evidence: lastLines(stderr) },
    );
  }

  async function change(library: string, calls: Call[], options?: RunOptions): Promise<void> {
    await read(library, [['begin_change'], ...calls], options);
  }

  const probe = (unit: UnitName): [string, number] => [probeOf(unit, target.ip, target.apiPort), probeSeconds];

  return {
    async inspect() {
      const calls: (Call | string)[] = [
        ['inspect_facts'],
        ['inspect_record'],
        ['inspect_files'],
        ['inspect_occupied', ...UNIT_NAMES],
        ['inspect_tools', ...NODE_TOOLS],
        ...Object.entries(KERNEL_MODULES).map(([name, path]): Call => ['inspect_kernel', name, path]),
        ...Object.entries(SYSCTLS).map(([name, value]): Call => ['inspect_kernel', name, sysctlPath(name), value]),
        ['inspect_etcd'],
        // Last, because a long report could be torn apart by these short ones.
        ...UNIT_NAMES.map((unit) => `${commandOf(['inspect_unit', unit, ...probe(unit)])} &`),
        ['inspect_images'],
        ['wait'],
      ];
      return parseReport(await read(inspect, calls, { bounded: true }));
    },
    async watchUnit(unit, seconds) {
      const [verdict, restarts] = (await read(units, [['watch_unit', unit, ...probe(unit), seconds]]))
        .trim()
        .split(' ');
      return { healthy: verdict === 'healthy', restarts: Number(restarts) };
    },
    unitLog: async (unit) => (await read(units, [['unit_log', unit, LOG_LINES]])).trimEnd(),
    canReach: async (ip, port) => (await read(etcd, [['can_reach', ip, port]])).trim() === 'yes',
    readHistory: () => read('', [`[[ ! -f ${HISTORY} ]] || cat ${HISTORY}`]),

    lock(holder) {
      runId = holder.runId;
      return takeLock(ssh, holder);
    },

    writeRecord: (record, keys) =>
      change('', [
        ['install', '-d', '-m', '700', dirname(RECORD)],
        ...(keys ? [['save', KEYS, keysText(keys)] as const] : []),
        ...(keys === null ? [['rm', '-f', KEYS] as const] : []),
        ['save', RECORD, `${JSON.stringify(record, null, 2)}\n`],
      ]),
    writeHistory: (text) => change('', [['save_history', text]], { evenIfInterrupted: true, bounded: true }),
    installPackages: (manager, names) => change(system, [[`install_with_${manager}`, ...names]]),
    tuneKernel: () =>
      change(system, [
        ...Object.entries(KERNEL_MODULES).map(([name, path]): Call => ['load_module', name, path]),
        ...Object.entries(SYSCTLS).map(([name, value]): Call => ['set_sysctl', sysctlPath(name), value]),
      ]),
    writeFiles: (list, readers) => change(files, [...list.map(stageCall), ['commit_files', ...readers]]),
    async pushArtifacts(list, readers, onBytes) {
      const calls = list.map(
        ({ file, artifact }): Call => [
          'stage_binary',
          file.path,
          file.mode.toString(8),
          file.recipe,
          artifact.size,
          artifact.sha256,
        ],
      );
      // A transfer over a cut link can hang for long, so it keeps the next run waiting only while it commits.
      await read(files, [['require_lock'], ...calls, ['commit_files', ...readers]], {
        payload: bytesOf(list, onBytes),
      });
    },
    loadImages: (images) =>
      change(
        system,
        images.map(({ name, archive }) => ['load_image', name, archive]),
      ),
    runUnit: (unit, verb, digest) => change(units, [['run_unit', unit, verb, digest]]),
    keepInputs: (unit, digest, paths) => change(units, [['keep_inputs', unit, digest, ...paths]]),
    putBack: (unit) => change(units, [['put_back', unit]]),
    stopUnits: (names) => change('', [['stop_units', ...names]]),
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
    saveSnapshot: (label) => change(etcd, [['save_snapshot', label]]),
    listen: (port) => change(etcd, [port === null ? ['stop_listening'] : ['listen', target.ip, port]]),
    prune: (names, paths) =>
      change(remove, [
        ['remove_units', ...names],
        ['remove_files', ...paths],
      ]),
    clean: (etcdData, deleteKeptData) =>
      change(remove, [
        ['remove_units', ...UNIT_NAMES],
        [{ delete: 'delete_etcd_data', 'set-aside': 'set_aside_etcd_data', leave: 'true' }[etcdData]],
        [deleteKeptData ? 'delete_kept_data' : 'true'],
        ['remove_all_files'],
        ['remove_record'],
      ]),
  };
}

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

async function* bytesOf(list: ArtifactToPush[], onBytes: (sent: number) => void): AsyncIterable<Buffer> {
  let sent = 0;
  for (const { artifact } of list) {
    for await (const chunk of createReadStream(artifact.path, { highWaterMark: 1 << 20 })) {
      yield chunk;
      sent += chunk.length;
      onBytes(sent);
    }
  }
}
