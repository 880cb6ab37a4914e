import type { FetchEvent } from '../../artifacts/progress.ts';
import { GarboardError, usageError } from '../../errors/error.ts';
import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { type BundleSummary, bundle, verifyBundle } from '../../operations/bundle.ts';
import { loadDesign } from '../../site/load/load.ts';
import type { Architecture, SourceName } from '../../versions/software.ts';
import { megabytes, plainReporter } from '../output/progress.ts';
import { harmless, indent, interruption, print, printJson, table, tell } from '../output/terminal.ts';

interface BundleFlags {
  output?: string;
  arch?: Architecture[];
  system?: string[];
  packages?: string[];
  upgradeFrom?: string[];
  source?: SourceName;
  json?: boolean;
}

export async function bundleCommand(files: string[], flags: BundleFlags): Promise<ExitCode> {
  const { output, arch: architectures, source, json } = flags;
  if (!output) throw usageError('bundle needs --output FILE', 'Name the file to write.');
  const systems = flags.system?.filter((system) => system !== 'none');
  const packages = flags.packages && pairsOf('--packages', flags.packages, 'rocky-9=./rpms');
  const versions = flags.upgradeFrom?.map((text) => (text.includes('=') ? text : `kubernetes=${text}`));
  const upgradeFrom = versions && pairsOf('--upgrade-from', versions, 'etcd=3.5.16');
  const signal = interruption();
  const onFetch = (fetch: FetchEvent): void => plainReporter(tell).onEvent({ type: 'fetch', fetch });
  const options = { output, architectures, systems, packages, source, upgradeFrom, signal, onFetch };
  const summary = await bundle(await loadDesign(files), options);
  if (json) printJson(summary);
  else print(`Wrote ${output}.\n${summaryText(summary)}`);
  return EXIT.done;
}

export async function verifyCommand(file: string, { json }: { json?: boolean }): Promise<ExitCode> {
  const summary = await verifyBundle(file, { signal: interruption() }).catch(asFailure);
  if (json) printJson(summary);
  else print(`${file} is a valid bundle.\n${summaryText(summary)}`);
  return EXIT.done;
}

function pairsOf(flag: string, values: string[], example: string): Record<string, string> {
  const pairs = new Map<string, string>();
  for (const text of values) {
    const [, key, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
    if (!key || !value)
      throw usageError(`${flag} has an invalid value: ${JSON.stringify(text)}`, `Write it as in ${example}.`);
    if (pairs.has(key)) throw usageError(`${flag} names ${key} twice`, 'Remove one of the two.');
    pairs.set(key, value);
  }
  return Object.fromEntries(pairs);
}

function summaryText({
  site,
  source,
  versions,
  architectures,
  systems,
  garboard,
  size,
  sha256,
}: BundleSummary): string {
  const rows = [
    ['site', `${site}, from the ${source} source, for ${architectures.join(' and ')}`],
    ...Object.entries(versions).map(([component, held]) => [component, held.join(', ')]),
    ['OS packages', systems.join(', ') || 'none'],
    ['garboard', `${garboard.release}, with Node ${garboard.node} for ${garboard.platform}`],
    ['file', `${megabytes(size)}, SHA-256 ${sha256}`],
  ];
  return harmless(indent(table(rows), 2));
}

/** What is invalid input to `apply` is here only a check that failed, as in `backup verify`. */
function asFailure(error: unknown): never {
  if (!(error instanceof GarboardError) || error.code === 'bundle-unreadable') throw error;
  throw new GarboardError(error.code, error.message, { fix: error.fix, cause: error, exitCode: EXIT.failed });
}
