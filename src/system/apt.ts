import { GarboardError } from '../errors/error.ts';
import { exec, tryExec } from './exec.ts';

export async function isOnPath(program: string): Promise<boolean> {
  return (await tryExec('sh', ['-c', 'command -v "$1"', 'sh', program])).code === 0;
}

/** Installs, on this machine, the Debian package of each missing program. `announce` hears of it first. */
export async function ensurePrograms(
  packageOfProgram: Record<string, string>,
  announce: (message: string) => void,
): Promise<void> {
  const missing = new Set<string>();
  for (const [program, name] of Object.entries(packageOfProgram)) {
    if (!(await isOnPath(program))) missing.add(name);
  }
  if (missing.size === 0) return;
  const names = [...missing].join(' ');
  if (process.getuid?.() !== 0 || !(await isOnPath('apt-get'))) {
    throw new GarboardError('program-missing', `required packages are not installed on this machine: ${names}`, {
      fix: `Install them first. On Debian, as root: apt-get install ${names}`,
    });
  }
  announce(`Installing with apt: ${names}`);
  const env = { DEBIAN_FRONTEND: 'noninteractive' };
  // One broken third-party source fails the update, while the install may still work.
  await tryExec('apt-get', ['update'], { env });
  await exec('apt-get', ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300', ...missing], {
    env,
  });
}
