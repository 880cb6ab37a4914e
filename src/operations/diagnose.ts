import { resolve } from 'node:path';
import { type Contents, writeArchive } from '../diagnose/archive.ts';
import { findCauses } from '../diagnose/causes.ts';
import { contentsOf } from '../diagnose/contents.ts';
import { type Cause, type Gathered, parseGathered } from '../diagnose/evidence.ts';
import { scrubberFor, secretsOf } from '../diagnose/scrub.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import { formatProblem, SiteError } from '../errors/site-error.ts';
import { Observer } from '../observe/observer.ts';
import { withRealWorld } from '../observe/real-world.ts';
import type { World } from '../observe/world.ts';
import { statusOf } from '../plan/health/status.ts';
import { readHistory } from '../run/history.ts';
import type { LoadedSite } from '../site/load/load.ts';
import { type ReadOptions, requestOf } from './options.ts';
import { plan as planOf } from './read.ts';

export interface DiagnoseOptions extends ReadOptions {
  /** By default `garboard-SITE-TIME.tar.gz`. It must not exist. */
  output?: string;
}

export interface Diagnosis {
  /** The absolute path of the archive. */
  archive: string;
  healthy: boolean;
  /** Those that explain others come first. */
  causes: Cause[];
  /** As `status` reports them. */
  problems: string[];
  /** What could not be gathered, and why. */
  gaps: string[];
}

/** Gathers what the hosts know into an archive with no secret in it. It takes no lock and changes nothing. */
export async function diagnose(loaded: LoadedSite, { output, signal }: DiagnoseOptions = {}): Promise<Diagnosis> {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  const archive = resolve(output ?? `garboard-${loaded.site.name}-${time}.tar.gz`);
  const { summary } = await writeArchive(archive, () =>
    withRealWorld(loaded, { signal }, (world) => examine(world, loaded)),
  );
  return { archive, ...summary };
}

export async function examine(
  world: World,
  loaded: LoadedSite,
): Promise<{ summary: Omit<Diagnosis, 'archive'>; contents: Contents }> {
  const { site } = loaded;
  const observer = new Observer(world, site);
  const observed = await observer.observe();
  const gaps: string[] = [];
  const gathered: Record<string, Gathered> = {};

  // Whatever else is broken, the rest is still worth having.
  async function attempt<Value>(what: string, work: () => Value | Promise<Value>): Promise<Value | undefined> {
    try {
      return await work();
    } catch (error) {
      world.signal.throwIfAborted();
      gaps.push(`${what}: ${reasonOf(error)}`);
      return undefined;
    }
  }

  async function gather(name: string): Promise<void> {
    const asked = world.now();
    gathered[name] = parseGathered(await observer.host(name).gather(), asked, world.now());
  }

  const names = Object.keys(observed.hosts);
  const keepers = names.filter((name) => observed.hosts[name]?.record?.uid === observed.cluster?.uid);
  const [history] = await Promise.all([
    readHistory(keepers.map((name) => observer.host(name))),
    ...names.map((name) => attempt(`the logs of ${name}`, () => gather(name))),
  ]);
  const status = await attempt('the status', () => statusOf(requestOf({ site }), observed));
  const plan = await attempt('the plan', () => planOf(loaded, { observed }));
  const evidence = { observed, gathered, history };
  const causes = findCauses(evidence);

  const remembered = (await world.localState.read()).map(({ keys }) => keys);
  const scrub = scrubberFor(secretsOf(site, [...(observer.keys ? [observer.keys] : []), ...remembered]));
  return {
    summary: scrub.data({ healthy: status?.healthy ?? false, causes, problems: status?.problems ?? [], gaps }),
    contents: contentsOf({ ...evidence, causes, status, plan, gaps }, scrub),
  };
}

function reasonOf(error: unknown): string {
  if (error instanceof SiteError) return error.problems.map(formatProblem).join('\n');
  return [messageOf(error), error instanceof GarboardError && error.evidence].filter(Boolean).join(': ');
}
