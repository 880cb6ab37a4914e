import { join } from 'node:path';
import { GarboardError } from '../../errors/error.ts';
import { ensurePrograms } from '../../system/apt.ts';
import { lastLines, tryExec } from '../../system/exec.ts';
import type { Architecture } from '../../versions/software.ts';
import type { Workspace } from '../source.ts';

export interface Suite {
  vendor: 'Debian' | 'Ubuntu';
  name: string;
}

export interface Apt {
  /** Runs apt-get in the workspace. */
  get(args: string[]): Promise<void>;
  /** Where `install --download-only` leaves packages. */
  archives: string;
}

/** An apt with the suite's index and nothing installed. mmdebstrap only sets it up, within the workspace. */
export async function openApt(suite: Suite, arch: Architecture, { folder, signal, note }: Workspace): Promise<Apt> {
  await ensurePrograms({ mmdebstrap: 'mmdebstrap' }, note);
  const [root, config] = [join(folder, 'apt'), join(folder, 'apt.conf')];
  const { vendor, name } = suite;

  async function run(program: string, args: string[], env: Record<string, string>): Promise<void> {
    const { code, stderr } = await tryExec(program, args, { signal, env, cwd: folder });
    if (code === 0) return;
    const keys = `${vendor.toLowerCase()}-archive-keyring`;
    throw new GarboardError('package-unavailable', `cannot get the ${arch} packages of ${vendor} ${name}`, {
      evidence: lastLines(stderr),
      fix: `Check that this machine can reach the ${vendor} mirror and has the signing key for ${name} (${keys}).`,
    });
  }

  // Nothing is installed and no package script runs, so chrootless mode is safe for root too, and needs no privilege.
  const args = ['--mode=chrootless', '--skip=check/chrootless,update,cleanup', '--variant=extract'];
  const hook =
    'export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" && apt-get update --error-on=any && cp "$APT_CONFIG" "$GARBOARD_APT"';
  await run(
    'mmdebstrap',
    [...args, `--architectures=${arch}`, `--setup-hook=${hook}`, name, root, ...sourcesOf(suite, arch)],
    { GARBOARD_APT: config },
  );
  return {
    get: (args) => run('apt-get', args, { APT_CONFIG: config }),
    archives: join(root, 'var/cache/apt/archives'),
  };
}

/** mmdebstrap knows Debian's, but takes an Ubuntu that is newer than itself for Debian. */
function sourcesOf({ vendor, name }: Suite, arch: Architecture): string[] {
  if (vendor === 'Debian') return [];
  const mirror = arch === 'amd64' ? 'http://archive.ubuntu.com/ubuntu' : 'http://ports.ubuntu.com/ubuntu-ports';
  return [name, `${name}-updates`, `${name}-security`].map(
    (pocket) => `deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg] ${mirror} ${pocket} main universe`,
  );
}
