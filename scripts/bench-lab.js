import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const LAB = join(tmpdir(), 'garboard-bench-lab');

const REPORT_MEMORY = `data:text/javascript,import { writeSync } from 'node:fs';
  process.on('exit', () => writeSync(3, String(process.resourceUsage().maxRSS)));`;

/** Runs the built command line, and returns its wall time and its peak resident memory. */
export function garboard(...args) {
  const started = performance.now();
  const command = ['--import', REPORT_MEMORY, 'dist/garboard.js', '-f', join(LAB, 'site.yaml'), ...args];
  const { status, output } = spawnSync(process.execPath, command, { stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  if (status !== 0)
    throw new Error(`garboard ${args.join(' ')} exited with ${status}:\n${output.slice(1, 3).join('')}`);
  return { seconds: (performance.now() - started) / 1000, megabytes: (Number(output[3]) * 1024) / 1e6 };
}

export const sshArguments = (host, command) => ['-F', join(LAB, 'ssh_config'), host, command];

export const onHost = (host, script) =>
  execFileSync('ssh', sshArguments(host, 'sudo -n bash -es'), { input: script, encoding: 'utf8' }).trim();

/** Starts the script on all the hosts at once. */
export const onHosts = (hosts, script) =>
  Promise.all(
    hosts.map((host) => {
      const running = promisify(execFile)('ssh', sshArguments(host, 'sudo -n bash -es'));
      running.child.stdin.end(`{\n${script}\n} >&2`);
      return running;
    }),
  );

export async function secondsOf(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

export const medianOf = (runs, by = (run) => run) =>
  runs.toSorted((a, b) => by(a) - by(b))[Math.floor(runs.length / 2)];

export async function withLab(flags, work) {
  garboard('lab', 'down', LAB);
  try {
    garboard('lab', 'up', LAB, ...flags);
    return await work();
  } finally {
    garboard('lab', 'down', LAB);
  }
}

/** Powers off a host for a while, and returns the longest time between two runs of `ask` that succeed on spare1. */
export function longestGapWithout(host, ask) {
  onHost(
    'spare1',
    `cat > /tmp/client <<'END'\nwhile sleep 0.05; do ${ask} && echo $EPOCHREALTIME; done > /tmp/answers\nEND
    systemd-run --quiet --unit client bash /tmp/client; sleep 2`,
  );
  garboard('lab', 'stop', LAB, host);
  const answers = onHost('spare1', 'sleep 20; systemctl stop client; cat /tmp/answers; echo $EPOCHREALTIME');
  const times = answers.split('\n').map(Number);
  if (times.length < 2) throw new Error(`This never succeeded: ${ask}`);
  garboard('lab', 'start', LAB, host);
  garboard('apply', '--yes');
  return Math.max(...times.slice(1).map((time, index) => time - times[index]));
}
