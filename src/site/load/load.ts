import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import type { Diagnostic, DiagnosticAt } from '../../errors/diagnostic.ts';
import { type Problem, SiteError } from '../../errors/site-error.ts';
import { hostSchema } from '../../schema/host-schema.ts';
import { lazySiteShape } from '../../schema/shape.ts';
import type { Site } from '../../schema/site.ts';
import { siteSchema } from '../../schema/site-schema.ts';
import { readStackFile, type StackFile } from '../../schema/stack-file.ts';
import { parseYaml } from '../../yaml/parse-yaml.ts';
import { placeFinder } from '../../yaml/places.ts';
import { readText } from '../../yaml/read-text.ts';
import { crossFieldProblems } from '../checks/all.ts';
import { isSet } from '../tree/partial.ts';
import { type MapTree, pendingProblems, plainValue, problemAt, type Tree } from '../tree/tree.ts';
import { resolveAliases } from './aliases.ts';
import { buildTree, type FileContext } from './build-tree.ts';
import { type Expansion, expandPools } from './expand-pools.ts';
import { layer } from './layer.ts';
import { poolRemovalProblems, takeOutRemovals } from './removals.ts';
import { schemaProblems } from './schema-problems.ts';
import { fetchSecrets, type SecretCommands } from './secret-sources.ts';
import type { Environment } from './variables.ts';

export interface LoadedSite {
  site: Site;
  /** The absolute path of the first file. State and lock files lie beside it. */
  file: string;
  /** The hosts that the file marks with `remove: true`. They are not in `site`. */
  removals?: string[];
  /** It was read from a host, and so has no secrets, no lock file and no local state. */
  isFromRecord?: true;
}

/** A site whose pools may lack machines. Hosts that have no address yet are left out of it. */
export interface SiteDesign extends LoadedSite {
  unbuilt: Problem[];
  /** As they were given, to load the site again once the stack has changed. */
  source: { files: string[]; env: Environment };
}

/** Layers the files, later ones winning. Throws a `SiteError` that holds every problem. */
export async function loadSite(
  files: string[],
  env: Environment = process.env,
  commands: SecretCommands = 'all',
): Promise<LoadedSite> {
  const { unbuilt, source: _source, ...loaded } = await loadDesign(files, env, commands);
  if (unbuilt.length > 0) throw new SiteError(unbuilt, files);
  return loaded;
}

/** Like `loadSite`, for the commands that need no host to exist. */
export async function loadDesign(
  files: string[],
  env: Environment = process.env,
  commands: SecretCommands = 'all',
): Promise<SiteDesign> {
  const [first] = files;
  if (first === undefined) throw new TypeError('loadSite needs at least one file');

  const problems: Problem[] = [];
  let root: Tree | undefined;
  let allRead = true;
  for (const file of files) {
    const tree = await readTree(file, env, problems);
    // An unread file could set or delete anything, so past it only each file's own form is judged.
    if (!tree) allRead = false;
    else if (allRead) root = layer(root, tree, '', problems);
  }
  if (!root || !allRead) throw new SiteError(problems, files);

  const removals = takeOutRemovals(root);
  if (problems.length === 0) await fetchSecrets(root, env, commands);
  const { site, pools, ...validated } = validateTree(
    root,
    isSet(root, ['openstack']) ? await readStackFile(first) : undefined,
  );
  const all = problems.concat(validated.problems, poolRemovalProblems(root, removals));
  if (all.length > 0 || (!site && pools.pending.size === 0)) throw new SiteError(all, files);
  return {
    site: site ?? withoutHosts(root, pools.pending),
    file: resolve(first),
    ...(removals.length > 0 && { removals }),
    unbuilt: pools.unbuilt,
    source: { files, env },
  };
}

function validateTree(
  root: Tree,
  stack: StackFile | undefined,
): { site?: Site; pools: Expansion; problems: Problem[] } {
  // Expanding the pools may drop a part of the tree.
  const pending = pendingProblems(root);
  const pools = root.kind === 'map' && isSet(root, ['openstack']) ? expandPools(root, stack) : NO_POOLS;
  // Compiling a parser for each section would take longer than the one use of it saves.
  const { data: site, error } = siteSchema.safeParse(plainValue(root), { jitless: true });
  const found = [pending, pools.problems, schemaProblems(root, error?.issues ?? []), crossFieldProblems(root, site)];
  return { site, pools, problems: found.flat() };
}

const NO_POOLS: Expansion = { problems: [], unbuilt: [], pending: new Set() };

function withoutHosts(root: Tree, names: Set<string>): Site {
  const { hosts, ...settings } = plainValue(root) as { hosts: { name: string }[] };
  const others = hosts.filter(({ name }) => !names.has(name.trim().toLowerCase()));
  return siteSchema.extend({ hosts: z.array(hostSchema) }).parse({ ...settings, hosts: others });
}

async function readTree(file: string, env: Environment, problems: Problem[]): Promise<MapTree | undefined> {
  return treeOf(file, await readText(file), { env, problems, readsFiles: true });
}

/** Every problem of a site that a stranger sent. No file of this machine is read for it, and no variable. */
export async function problemsOfDocument(name: string, text: string): Promise<Problem[]> {
  const problems: Problem[] = [];
  const tree = await treeOf(name, text, { env: {}, problems, readsFiles: false });
  const root = tree && layer(undefined, tree, '', problems);
  if (root) takeOutRemovals(root);
  return new SiteError(root ? problems.concat(validateTree(root, undefined).problems) : problems).problems;
}

async function treeOf(
  file: string,
  text: string | Diagnostic,
  context: Pick<FileContext, 'env' | 'problems' | 'readsFiles'>,
): Promise<MapTree | undefined> {
  const { problems } = context;
  const placeAt = placeFinder(file, typeof text === 'string' ? text : '');
  const giveUp = (diagnostics: DiagnosticAt<number>[]): undefined => {
    for (const [offset, diagnostic] of diagnostics) problems.push(problemAt(placeAt(offset), '', diagnostic));
  };
  if (typeof text !== 'string') return giveUp([[0, text]]);
  const node = parseYaml(text);
  if (Array.isArray(node)) return giveUp(node);
  const aliases = resolveAliases(node);
  if (Array.isArray(aliases)) return giveUp(aliases);
  const slot = { shape: lazySiteShape(), path: '', place: placeAt(node.range[0]) };
  const reads: Promise<void>[] = [];
  const tree = buildTree(node, slot, { ...context, directory: dirname(resolve(file)), aliases, placeAt, reads });
  await Promise.all(reads);
  return tree.kind === 'map' ? tree : undefined;
}
