import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { GarboardError } from '../../errors/error.ts';
import type { Environment } from '../../site/load/variables.ts';
import { listed } from '../../util/words.ts';
import { readText } from '../../yaml/read-text.ts';

/** A cloud's settings, flat, under their names in clouds.yaml. `OS_AUTH_URL` is `auth_url`. */
export interface CloudSettings {
  values: Record<string, string | undefined>;
  /** Where they came from, for messages. */
  origin: string;
}

type Values = CloudSettings['values'];

export const badSettings = (message: string, fix: string): GarboardError =>
  new GarboardError('invalid-cloud', message, { fix });

/** A named cloud takes only a missing password and region from the variables, which may be another cloud's. */
export async function readCloudSettings(named: string | undefined, env: Environment): Promise<CloudSettings> {
  const variables = clean(
    Object.entries(env).flatMap(([key, value]) => (key.startsWith('OS_') ? [[key.slice(3), value]] : [])),
  );
  const name = named ?? variables.cloud;
  if (name === undefined) return { values: variables, origin: 'the OS_* variables' };
  const file = find('clouds', variables.client_config_file, env);
  if (!file) {
    throw badSettings(
      `cannot look up the cloud ${name}: no clouds.yaml was found`,
      'Put it in this folder, ~/.config/openstack or /etc/openstack, or set OS_CLIENT_CONFIG_FILE to its path.',
    );
  }
  const secure = find('secure', variables.client_secure_file, env);
  const [clouds, secrets] = [await readClouds(file), secure ? await readClouds(secure) : {}];
  if (!Object.hasOwn(clouds, name)) {
    const names = Object.keys(clouds);
    throw badSettings(
      `${file} has no cloud ${name}`,
      names.length > 0 ? `Use ${listed(names, 'or')}.` : 'Add it under clouds.',
    );
  }
  const { password, region_name } = variables;
  const values: Values = { password, region_name, ...flatten(clouds[name]), ...flatten(secrets[name]) };
  if (values.cacert) values.cacert = resolve(dirname(file), values.cacert.replace(/^~(?=\/)/, env.HOME ?? homedir()));
  return { values, origin: `the cloud ${name} in ${file}` };
}

function find(base: string, given: string | undefined, env: Environment): string | undefined {
  const own = join(env.XDG_CONFIG_HOME || join(env.HOME ?? homedir(), '.config'), 'openstack');
  const places = ['.', own, '/etc/openstack'].flatMap((folder) =>
    ['yaml', 'yml'].map((end) => join(folder, `${base}.${end}`)),
  );
  return given ?? places.find((path) => existsSync(path));
}

async function readClouds(file: string): Promise<Record<string, unknown>> {
  const text = await readText(file);
  if (typeof text !== 'string') throw badSettings(`${file}: ${text.message}`, 'Check the path and its permissions.');
  // Every value is text, so that a password of digits keeps its zeros.
  const document = parseDocument(text, { schema: 'failsafe', merge: true });
  // The parser's own messages quote the file, and so perhaps a password.
  const invalid = (line?: number): GarboardError =>
    badSettings(
      `${file}${line ? `:${line}` : ''}: this is not valid YAML`,
      'Check the indentation, and quote any password that contains punctuation.',
    );
  if (document.errors[0]) throw invalid(document.errors[0].linePos?.[0].line);
  try {
    return mapOf(mapOf(document.toJS()).clouds);
  } catch {
    throw invalid();
  }
}

const mapOf = (value: unknown): Record<string, unknown> => (typeof value === 'object' ? { ...value } : {});

const flatten = (cloud: unknown): Values => clean(Object.entries({ ...mapOf(cloud), ...mapOf(mapOf(cloud).auth) }));

function clean(entries: [string, unknown][]): Values {
  const values: Values = {};
  for (const [written, value] of entries) {
    const key = written
      .toLowerCase()
      .replaceAll('-', '_')
      .replace(/^tenant_/, 'project_');
    if (typeof value !== 'string' || value.trim() === '') continue;
    // An openrc file with CRLF leaves a CR on every value.
    values[key] = key === 'password' ? value.replace(/\r$/, '') : value.trim();
  }
  return values;
}
