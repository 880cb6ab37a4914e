import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { loadDesign } from '../../site/load/load.ts';
import { type Explanation, explainKey } from '../../site/reference/explain.ts';
import { siteJsonSchema } from '../../site/reference/json-schema.ts';
import { maskArgs, maskData, maskFile } from '../../util/masking/mask.ts';
import { compact } from '../../util/lists.ts';
import { count } from '../../util/words.ts';
import { indent, print, printJson, tell } from '../output/terminal.ts';
import { commandLine } from '../shared/command-line.ts';

export async function validate(files: string[], { json }: { json?: boolean }): Promise<ExitCode> {
  const { site, unbuilt } = await loadDesign(files, process.env, 'none');
  // Variables are expanded by now, and this output ends up in CI logs.
  const components = Object.entries(site.components).map(([name, { args }]) => [name, { args: maskArgs(args) }]);
  const shown = JSON.stringify({ ...site, components: Object.fromEntries(components) }, (key, value: unknown) =>
    key === 'values' && value ? maskData(value, maskFile) : value,
  );
  if (json) printJson({ valid: true, problems: [], site: JSON.parse(shown) as unknown });
  else
    print(
      `The site ${site.name} is valid: ${count(site.hosts.length, 'host')}, Kubernetes ${site.versions.kubernetes}.`,
    );
  if (unbuilt.length > 0)
    tell(
      `Some machines in openstack.pools have not been created, or have no address yet. Next: ${commandLine(['openstack', 'apply'], files)}`,
    );
  return EXIT.done;
}

export async function schema(): Promise<ExitCode> {
  printJson(siteJsonSchema());
  return EXIT.done;
}

export async function explain(path: string | undefined, { json }: { json?: boolean }): Promise<ExitCode> {
  const explanation = explainKey(path ?? '');
  const { key, keys } = explanation;
  const parts = [key && entryOf(explanation), keys.length > 0 && `Keys:\n${indent(keys.map(entryOf).join('\n'), 2)}`];
  if (json) printJson(explanation);
  else print(compact(parts).join('\n\n'));
  return EXIT.done;
}

function entryOf({ key, value, required, default: given, meaning }: Omit<Explanation, 'keys'>): string {
  const traits = compact([value, required && 'required', given && `default: ${given}`]);
  return compact([`${key} (${traits.join('; ')})`, indent(meaning, 4)]).join('\n');
}
