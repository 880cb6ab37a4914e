import { completeIngress } from './write/ingress.ts';
import { lossComment } from './write/loss-comment.ts';
import { usageError } from '../errors/error.ts';
import type { Site } from '../schema/site.ts';
import { listed, quoted } from '../util/words.ts';
import { STARTING_KUBERNETES } from '../versions/minors.ts';
import { MAX_BYTES, MAX_MEBIBYTES, MAX_TOKENS } from '../yaml/limits.ts';
import { parseYaml } from '../yaml/parse-yaml.ts';
import { badSource } from './core/bad-source.ts';
import { Budget } from './core/limits.ts';
import { variablesIn } from './core/placeholders.ts';
import { Report, type ReportEntry } from './core/report.ts';
import { FORMATS, IMPORT_FORMATS, type ImportFormat } from './formats.ts';
import { completeOidc } from './map/oidc.ts';
import { readEnvFiles } from './read/env.ts';
import { makeValid } from './write/check.ts';
import { Draft, type Entry, OWN_DEFAULT, shownPath } from './write/draft.ts';
import { addHosts, type HostPlan } from './write/hosts.ts';
import { completeNetwork } from './write/network.ts';
import { siteText } from './write/site-text.ts';
import { hoistShared, omitImplied } from './write/tidy.ts';

export interface ImportOptions {
  /** Files of `NAME=value` lines, for the sources that hold `${NAME}`. Later files win. */
  envFiles?: string[];
}

export interface ImportedSite {
  /** The text of the site file. */
  yaml: string;
  /** The site is valid once these are set. */
  variables: { name: string; meaning: string }[];
  report: ReportEntry[];
}

export const closingLineOf = (format: string): string =>
  format.toLowerCase() === 'kubeadm'
    ? 'List every host, and garboard plan compares this file with the running cluster. garboard adopt HOST finds them all.'
    : 'This file describes a new cluster. Only one that kubeadm or Kubespray made can be taken over, with garboard adopt.';

/** Reads files and nothing else: it contacts no host, resolves no name and runs no program. */
export async function importSite(format: string, paths: string[], options: ImportOptions = {}): Promise<ImportedSite> {
  const name = knownFormat(format);
  if (paths.length === 0) throw new TypeError('importSite needs at least one path');
  const source = paths.join(', ');
  const reading = { budget: new Budget(), report: new Report() };
  const draft = new Draft(reading.report, reading.budget);
  const env = await readEnvFiles(options.envFiles ?? [], reading);

  const plans = await FORMATS[name]({ ...reading, paths, env, draft });
  draft.set('name', name, OWN_DEFAULT, 'the source does not name the cluster');
  const { yaml, variables, report } = siteOfDraft(draft, plans, {
    source,
    heading: [`Imported from ${name}.`, closingLineOf(name)],
  });
  return { yaml, variables, report };
}

/** Adds the hosts, takes out what is not valid, and writes the file. `site` has stand-ins for its variables. */
export function siteOfDraft(
  draft: Draft,
  plans: HostPlan[] | undefined,
  { source, heading }: { source: string; heading: string[] },
): ImportedSite & { site?: Site } {
  const { report } = draft;
  const hosts = plans ? addHosts(draft, plans, source) : [];
  draft.set('versions.kubernetes', STARTING_KUBERNETES, OWN_DEFAULT, 'the source names no version of Kubernetes');
  completeNetwork(draft, hosts);
  completeOidc(draft);
  completeIngress(draft, hosts);
  const unreported = { path: '' };
  draft.set('apiVersion', 'garboard/v1', unreported);
  draft.set('kind', 'Site', unreported);
  const site = makeValid(draft, source);
  draft.dropLoneFiles();

  omitImplied(draft, hosts);
  const entries = hoistShared(draft, hosts);
  for (const { from, why, path } of draft.entries.values())
    if (from !== unreported) report.add(why ? 'changed' : 'carried', from, why, shownPath(path));
  const closed = report.close(draft.textAt('network.driver'));
  const yaml = siteText(entries, [...lossComment(closed), ...heading]);
  requireLoadable(yaml, source);
  return { yaml, variables: variablesOf(entries, draft), report: closed, site };
}

function knownFormat(format: string): ImportFormat {
  const known = IMPORT_FORMATS.find((name) => name === format.toLowerCase());
  if (known) return known;
  const fix = `Use ${listed(IMPORT_FORMATS, 'or')}.`;
  throw usageError(`unknown format ${quoted(format)}`, fix);
}

function requireLoadable(yaml: string, source: string): void {
  // A token takes at least one character.
  if (yaml.length <= MAX_TOKENS) return;
  const parsed = Buffer.byteLength(yaml) <= MAX_BYTES ? parseYaml(yaml) : [];
  if (!Array.isArray(parsed)) return;
  const cause = parsed[0]?.[1].message ?? `it is larger than the limit of ${MAX_MEBIBYTES} MiB`;
  throw badSource(source, `the site file could not be loaded: ${cause}`, 'Import fewer hosts.');
}

function variablesOf(entries: Entry[], { meanings }: Draft): ImportedSite['variables'] {
  const found = new Map<string, string>();
  for (const { value, path } of entries) {
    for (const name of variablesIn(JSON.stringify(value)))
      if (!found.has(name))
        found.set(name, meanings.get(name) ?? `a variable of the source, used for ${shownPath(path)}`);
  }
  return [...found].map(([name, meaning]) => ({ name, meaning }));
}
