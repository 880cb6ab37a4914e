import { setMaxListeners } from 'node:events';
import { access, readdir, readFile, readlink, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Artifact } from '../../artifacts/cache.ts';
import { artifactAt, type HostFiles } from '../../artifacts/store/own-files.ts';
import { clusterKeysSchema } from '../../cluster/keys.ts';
import { CRICTL, KEYS, SERVED_SITE } from '../../cluster/paths.ts';
import { parseServedSite } from '../../desired/served-site.ts';
import { GarboardError } from '../../errors/error.ts';
import type { Host } from '../../host/host.ts';
import type { Shell } from '../../host/shell.ts';
import { sshHost } from '../../host/ssh-host.ts';
import { keyOf, openClients, probeSecondsOf } from '../../observe/clients.ts';
import type { World } from '../../observe/world.ts';
import { pki } from '../../pki/pki.ts';
import { artifactPathOf, versionAt } from '../../render/files.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { Unreachable } from '../../ssh/failures.ts';
import { wrap } from '../../ssh/input.ts';
import { MARK } from '../../ssh/process.ts';
import { NO_LOCAL_STATE } from '../../state/local-state.ts';
import { OWN_ARCH } from '../../system/arch.ts';
import { tryExec } from '../../system/exec.ts';
import { remembered } from '../../util/memo.ts';
import { once } from '../../util/once.ts';
import { RELEASE } from '../../util/release.ts';
import { NODEJS_VERSION, OWN_FILES, osPackagesFile } from '../../versions/software.ts';
import type { Trust } from '../callers.ts';

export async function readTrust(): Promise<Trust> {
  const [keys, served] = await Promise.all([
    readFile(KEYS, 'utf8'),
    readFile(SERVED_SITE, 'utf8').then(parseServedSite),
  ]);
  if (!served) throw new GarboardError('no-answer', 'an upgrade of garboard on this host has not finished');
  const site: Site = { ...served, timeouts: siteSchema.shape.timeouts.parse(undefined) };
  return { keys: clusterKeysSchema.parse(JSON.parse(keys)), site };
}

const ownShell = (signal: AbortSignal): Shell => ({
  async run(script) {
    const result = await tryExec('bash', ['-s'], { input: wrap(script), signal });
    return { ...result, stdout: result.stdout.slice(MARK.length + 1) };
  },
  reset: async () => {},
});

const UNREACHABLE_SHELL: Shell = {
  run: () => Promise.reject(new Unreachable('the join service cannot connect to other hosts')),
  reset: async () => {},
};

interface Reach {
  /** This host's name. */
  self: string;
  joiner?: { name: string; shell: Shell };
  signal?: AbortSignal;
}

/** The cluster as seen from one control-plane host: itself, and at most one host that has called in. */
export async function withLocalWorld<Result>(
  site: Site,
  { self, joiner, signal: outer }: Reach,
  work: (world: World) => Promise<Result>,
): Promise<Result> {
  const finished = new AbortController();
  const signal = AbortSignal.any([finished.signal, ...(outer ? [outer] : [])]);
  setMaxListeners(0, signal);
  const hosts = new Map<string, Host>();
  const shellOf = (name: string): Shell =>
    name === self ? ownShell(signal) : name === joiner?.name ? joiner.shell : UNREACHABLE_SHELL;
  const { close, ...clients } = openClients(site, signal, async ({ ip }, port) => ({ host: ip, port }));
  try {
    return await work({
      host: (target) =>
        remembered(hosts, keyOf(target), () => sshHost(target, shellOf(target.name), site, probeSecondsOf(site))),
      ...clients,
      artifacts: OWN_COPIES,
      // The keys are on this host already.
      localState: NO_LOCAL_STATE,
      pki,
      now: Date.now,
      sleep: (ms) => sleep(ms, undefined, { signal }),
      signal,
    });
  } finally {
    finished.abort();
    close();
  }
}

const hashed = new Map<string, Promise<Artifact>>();

async function ownCopy(path: string): Promise<Artifact> {
  const { ino, ctimeMs } = await stat(path);
  return once(hashed, `${path} ${ino} ${ctimeMs}`, () => artifactAt(path));
}

/** A control-plane host is a Node too, so it has every file that a worker needs. */
const OWN_COPIES: HostFiles = {
  lockedVersions: async () => ({}),
  bundledVersions: async () => undefined,
  // The unit sets it, in `components/join-service/join-service.ts`.
  nodeVersion: async () => process.env.NODEJS_VERSION ?? NODEJS_VERSION,
  toolVersion: async () => undefined,
  // Not in the unit, whose change would restart it.
  crictlVersion: async () => versionAt(await readlink(CRICTL).catch(() => undefined)),
  verify: async () => true,
  fetchExtra: () => Promise.reject(new Error('a join installs no add-on')),
  async fetch(ref) {
    const path = artifactPathOf(ref);
    const isHere =
      ref.arch === OWN_ARCH &&
      (await access(path).then(
        () => true,
        () => false,
      ));
    if (isHere) return ownCopy(path);
    throw new GarboardError('no-answer', `this control-plane host does not have ${path} for ${ref.arch}`);
  },
  async osPackages(system, arch) {
    const folder = dirname(artifactPathOf({ component: 'garboard', version: RELEASE, arch, file: OWN_FILES.serve }));
    // As in the bundle, the repository for rocky-9 serves rocky-9.4, unless that has its own.
    const [file] = (await readdir(folder))
      .filter((each) => `${osPackagesFile(system)}.`.startsWith(`${each}.`))
      .sort()
      .reverse();
    return file === undefined ? undefined : ownCopy(join(folder, file));
  },
};
