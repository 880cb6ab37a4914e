import { CONFIG } from '../cluster/paths.ts';
import { jsonText } from '../util/json.ts';
import { nodeRef, OWN_FILES } from '../versions/software.ts';
import type { ClusterSpec, DesiredFile, HostSpec } from './desired.ts';
import { artifactFile, textFile } from './files.ts';

// V8 sizes its heap and its thread pool by the machine, and a job is idle nearly all the time.
const SMALL_PROCESS = ['--max-semi-space-size=1', '--v8-pool-size=1'];

export const settingsPathOf = (job: string): string => `${CONFIG}/daemon/${job}.json`;

/** How a unit runs one job of `daemon/main.ts`. Units share Node.js and the program, and each has its own settings. */
export function daemonProgram(
  cluster: ClusterSpec,
  host: HostSpec,
  job: string,
  settings: object,
): { command: string[]; inputs: DesiredFile[] } {
  const [node, program] = [nodeFile(cluster, host), ownFile(cluster, host, OWN_FILES.daemon)];
  const settingsFile = textFile(settingsPathOf(job), jsonText(settings));
  return {
    command: [node.path, ...SMALL_PROCESS, program.path, job, settingsFile.path],
    inputs: [node, program, settingsFile],
  };
}

export const nodeFile = ({ nodejs }: ClusterSpec, { arch }: HostSpec): DesiredFile =>
  artifactFile(nodeRef(nodejs, arch), true);

/** A file that comes with this release of garboard. */
export const ownFile = ({ release }: ClusterSpec, { arch }: HostSpec, file: string): DesiredFile =>
  artifactFile({ component: 'garboard', version: release, arch, file }, false);
