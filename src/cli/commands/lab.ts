import { join } from 'node:path';
import { quote } from 'shlex';
import { usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import {
  type LabShape,
  labDown,
  labUp,
  listHosts,
  MAX_HOSTS,
  plugInDisk,
  startHosts,
  wipeHost,
} from '../../lab/lab.ts';
import { hostNamed, type Lab, type LabHost, openLab } from '../../lab/layout.ts';
import { cut, reconnect } from '../../lab/network.ts';
import { powerOff } from '../../lab/power.ts';
import { saveLabTo, startSavedLab } from '../../lab/saved.ts';
import { DEFAULT_SYSTEM, LAB_SYSTEMS, type LabSystem } from '../../lab/system-names.ts';
import { quoted } from '../../util/words.ts';
import { minorOf, SUPPORTED_MINORS } from '../../versions/minors.ts';
import { print, printJson, table, tell } from '../output/terminal.ts';

const ACTIONS = {
  stop: powerOff,
  start: (lab, host) => startHosts(lab, [host]),
  wipe: wipeHost,
  disk: async (lab, host) => print(await plugInDisk(lab, host)),
  cut: (lab, host) => cut(lab, host, false),
  cutFromPeers: (lab, host) => cut(lab, host, true),
  mend: reconnect,
} satisfies Record<string, (lab: Lab, host: LabHost) => Promise<void>>;

export async function up(
  directory: string,
  options: Omit<LabShape, 'systems'> & { systems: string; json?: boolean },
): Promise<ExitCode> {
  const shape = {
    ...options,
    kubernetes: options.kubernetes.replace(/^v/, ''),
    systems: options.systems.split(',').map(systemNamed),
  };
  checkShape(shape);
  return showHosts(await labUp(directory, shape, tell), directory, options);
}

export async function save(directory: string, folder: string): Promise<ExitCode> {
  await saveLabTo(await openLab(directory), folder);
  print(
    `The lab is saved in ${folder}, and its hosts are off. Start a copy with: garboard lab load DIR ${quote(folder)}`,
  );
  return EXIT.done;
}

export async function load(directory: string, folder: string, options: { json?: boolean }): Promise<ExitCode> {
  return showHosts(await startSavedLab(directory, folder, tell), directory, options);
}

async function showHosts(lab: Lab, directory: string, options: { json?: boolean }): Promise<ExitCode> {
  const hosts = await listHosts(lab);
  const path = (name: string): string => quote(join(directory, name));
  if (options.json) printJson(hosts);
  else {
    print(table(hosts.map(({ name, ip, state }) => [name, ip, state])));
    const next = lab.cluster
      ? `Read the cluster:    garboard adopt cp1 --ssh-config ${path('ssh_config')} > ${path('site.yaml')}`
      : `Install Kubernetes:  garboard apply -f ${path('site.yaml')}`;
    print(`\n${next}\nLog in:              ssh -F ${path('ssh_config')} cp1`);
  }
  return EXIT.done;
}

export async function list(directory: string): Promise<ExitCode> {
  printJson(await listHosts(await openLab(directory)));
  return EXIT.done;
}

export async function act(action: keyof typeof ACTIONS, directory: string, name: string): Promise<ExitCode> {
  const lab = await openLab(directory);
  await ACTIONS[action](lab, hostNamed(lab, name));
  return EXIT.done;
}

export async function down(directory: string): Promise<ExitCode> {
  print((await labDown(directory, tell)) ? `The lab in ${directory} is gone.` : `There is no lab in ${directory}.`);
  return EXIT.done;
}

function systemNamed(text: string): LabSystem {
  const system = LAB_SYSTEMS.find((name) => name === text.trim().toLowerCase());
  if (system) return system;
  throw usageError(`the lab has no system ${quoted(text)}`, `Give --systems some of ${LAB_SYSTEMS.join(', ')}.`);
}

function checkShape({ controlPlanes, workers, spare, kubernetes, cluster, systems = [] }: LabShape): void {
  if (cluster && systems.some((name) => name !== DEFAULT_SYSTEM))
    throw usageError(`--cluster needs hosts with ${DEFAULT_SYSTEM}`, 'Leave out --systems.');
  if (![1, 3, 5].includes(controlPlanes))
    throw usageError(`etcd cannot run on ${controlPlanes} hosts`, 'Set --control-planes to 1, 3 or 5.');
  if (controlPlanes + workers + spare > MAX_HOSTS)
    throw usageError(`a lab holds at most ${MAX_HOSTS} hosts`, 'Ask for fewer.');
  if (!/^\d+\.\d+\.\d+$/.test(kubernetes) || !SUPPORTED_MINORS.includes(minorOf(kubernetes))) {
    throw usageError(
      `--kubernetes ${kubernetes} is not a supported version`,
      `Give a full version, such as 1.34.3, of ${SUPPORTED_MINORS.join(', ')}.`,
    );
  }
}
