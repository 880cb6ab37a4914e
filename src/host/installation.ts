import { parse as parseToml } from 'smol-toml';
import * as z from 'zod';
import { HOST_PREDECESSORS, type Installation, type Program } from '../cluster/adoption.ts';
import { MANIFESTS } from '../cluster/paths.ts';
import type { UnitName } from '../cluster/units.ts';
import { same } from '../util/compare.ts';
import { isMap } from '../util/json.ts';
import { unique } from '../util/lists.ts';
import { yamlOf } from '../util/yaml.ts';
import { rowsOf } from './rows.ts';

// Reads what `read_installation` prints.

const container = z.object({
  name: z.string(),
  image: z.string(),
  command: z.array(z.string()).default([]),
  args: z.array(z.string()).default([]),
  env: z.array(z.object({ name: z.string(), value: z.string().default('') })).default([]),
  volumeMounts: z.array(z.object({ name: z.string(), mountPath: z.string() })).default([]),
});
const volume = z.object({ name: z.string(), hostPath: z.object({ path: z.string() }).optional() });
const manifest = z.object({
  spec: z.object({ containers: z.tuple([container], container), volumes: z.array(volume).default([]) }),
});

const named = z.object({ metadata: z.object({ name: z.string() }) });

const versionIn = (text = ''): string | undefined => /\d+\.\d+\.\d+/.exec(text)?.[0];

export const versionOfImage = (image: string): string | undefined =>
  versionIn(/:([^:/]*)$/.exec(image.replace(/@.*/, ''))?.[1]);

/** All but what lies in the files that the flags name. */
export function parseInstallation(output: string): Installation {
  const { rows, texts } = rowsOf(output);
  const of = (tag: string, unit: string): string[] =>
    rows(tag).flatMap(([name, ...text]) => (name === unit ? text.join('\t') : []));
  const programs: Installation['programs'] = {};
  for (const [unit = '', name, ...version] of rows('process')) {
    const environment = Object.fromEntries(of('variable', unit).map((line) => line.split(/=(.*)/s, 2)));
    // A unit may run a container in the program's place, and then its flags say nothing.
    const words = name === unit ? of('argument', unit) : [];
    const source = `${unit}.service`;
    const program = programOf(words, environment, { form: 'unit', source, sidecars: [] });
    const running = name === unit ? versionIn(version.join()) : undefined;
    programs[unit as UnitName] = { ...program, version: running, limits: of('limit', unit) };
  }
  const otherManifests: Installation['otherManifests'] = [];
  for (const [path = '', ...fields] of rows('manifest')) {
    const text = fields.join('\t');
    const unit = HOST_PREDECESSORS.find((each) => path === `${MANIFESTS}/${each}.yaml`);
    const object = yamlOf(text);
    const pod = manifest.safeParse(object).data;
    const copies = HOST_PREDECESSORS.find((each) => each === named.safeParse(object).data?.metadata.name);
    if (unit && pod) programs[unit] = staticPodOf(path, pod.spec);
    else otherManifests.push({ path, copies, usesSuperAdmin: text.includes('super-admin.conf') });
  }
  const [[actual], [defaults]] = [texts('containerdConfig'), texts('containerdDefaults')];
  if (programs.containerd && actual)
    programs.containerd.config = differences(parseToml(actual), parseToml(defaults ?? ''));
  return {
    hostname: texts('hostname')[0] ?? '',
    programs,
    runc: versionIn(texts('runc')[0]),
    otherManifests,
    apiNames: [],
    etcdNames: [],
    podOnlyPaths: [],
  };
}

function staticPodOf(source: string, { containers, volumes }: z.infer<typeof manifest>['spec']): Program {
  const [{ image, command, args, env, volumeMounts }, ...others] = containers;
  const environment = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const sidecars = others.map(({ name }) => name);
  const program = programOf([...command, ...args], environment, { form: 'static-pod', source, sidecars });
  const mounts = volumeMounts
    .map(({ name, mountPath }) => ({
      inside: mountPath.replace(/\/$/, ''),
      outside: volumes.find((each) => each.name === name)?.hostPath?.path.replace(/\/$/, ''),
    }))
    .sort((a, b) => b.inside.length - a.inside.length);
  const flags = Object.entries(program.flags).map(([name, value]) => [name, onHost(value, mounts)]);
  return { ...program, flags: Object.fromEntries(flags), mounts, version: versionOfImage(image) };
}

export function onHost(value: string, mounts: Program['mounts'] = []): string {
  const mount = mounts.find(({ inside }) => `${value}/`.startsWith(`${inside}/`));
  return mount?.outside ? mount.outside + value.slice(mount.inside.length) : value;
}

/** Ansible writes booleans with a capital, which Go accepts. */
const plainValue = (value: string): string => (/^(true|false)$/i.test(value) ? value.toLowerCase() : value);

function programOf(
  words: string[],
  environment: Record<string, string>,
  rest: Pick<Program, 'form' | 'source' | 'sidecars'>,
): Program {
  // etcd takes each flag as a variable too.
  const variables = Object.entries(environment).filter(([name]) => name.startsWith('ETCD_'));
  const flags = new Map(variables.map(([name, value]) => [name.slice(5).toLowerCase().replaceAll('_', '-'), [value]]));
  for (const [index, word] of words.entries()) {
    const [, name, value] = /^--?([a-z][\w.-]*)(?:=(.*))?$/s.exec(word) ?? [];
    const next = words[index + 1] ?? '-';
    if (name) flags.set(name, unique([...(flags.get(name) ?? []), value ?? (next.startsWith('-') ? 'true' : next)]));
  }
  return {
    ...rest,
    flags: Object.fromEntries([...flags].map(([name, values]) => [name, values.map(plainValue).join()])),
    repeated: [...flags].flatMap(([name, values]) => (values.length > 1 ? name : [])),
    environment: Object.fromEntries(Object.entries(environment).filter(([name]) => !name.startsWith('ETCD_'))),
  };
}

/** containerd's dump has an empty value for whatever a table of the file leaves out. */
function differences(actual: Record<string, unknown>, defaults: unknown): Record<string, unknown> {
  const entries = Object.entries(actual).flatMap(([key, value]): [string, unknown][] => {
    const usual = isMap(defaults) ? defaults[key] : undefined;
    const own = isMap(value) ? differences(value, usual) : value;
    const isEmpty = own === '' || (typeof own === 'object' && Object.keys(own ?? {}).length === 0);
    // Debian's build has a default of its own.
    if (key.startsWith('bin_dir') && !isEmpty) return [[key, own]];
    return isEmpty || same(own, usual) || (!own && usual === undefined) ? [] : [[key, own]];
  });
  return Object.fromEntries(entries);
}
