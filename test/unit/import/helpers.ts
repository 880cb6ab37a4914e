import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inject } from 'vitest';
import { GarboardError } from '../../../src/errors/error.ts';
import { type ImportedSite, importSite } from '../../../src/import/import-site.ts';
import { loadDesign } from '../../../src/site/load/load.ts';

export type Files = Record<string, string | Uint8Array>;

export function folderOf(files: Files) {
  const folder = mkdtempSync(join(inject('scratch'), 'import-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A value that fits what the variable's name promises. */
function valueFor(name: string, index: number) {
  if (name === 'POD_RANGE') return '100.64.0.0/12';
  if (name === 'SERVICE_RANGE') return '100.96.0.0/16';
  if (name === 'SUBNET_RANGE') return '100.127.0.0/24';
  if (name === 'OIDC_ISSUER_URL') return 'https://id.test';
  if (name === 'BACKUP_RECIPIENT') return 'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p';
  if (name.endsWith('_COUNT')) return '3';
  if (name.endsWith('_IPV6')) return `2001:db8:ff::${index + 1}`;
  if (/_IP(__\d+)?$|^(API_ADDRESS|PEAR)$/.test(name)) return `198.51.100.${index + 1}`;
  return name.includes('PROXY') ? 'http://proxy.test:3128' : `value-${index}`;
}

export async function loaded({ yaml, variables }: ImportedSite, folder: string, values = {}) {
  const env = Object.fromEntries(variables.map(({ name }, index) => [name, valueFor(name, index)]));
  writeFileSync(join(folder, '.site.yaml'), yaml);
  return (await loadDesign([join(folder, '.site.yaml')], { ...env, ...values })).site;
}

/** Imports a folder of these files, whose `.env` is the env file, and loads the result as `validate` would. */
export async function imported(format: string, files: Files, values: Record<string, string> = {}) {
  const folder = folderOf(files);
  const result = await importSite(format, [folder], { envFiles: '.env' in files ? [join(folder, '.env')] : [] });
  const site = await loaded(result, folder, values);
  const lines = result.report.map(({ outcome, from, to, why, loss }) =>
    `${outcome} ${from}${to ? ` -> ${to}` : ''}${why ? `: ${why}` : ''}${loss ? ` [${loss}]` : ''}`.replaceAll(
      `${folder}/`,
      '',
    ),
  );
  return {
    ...result,
    site,
    lines,
    said: lines.join('\n'),
    names: result.variables.map(({ name }) => name),
    hosts: Object.fromEntries(site.hosts.map((host) => [host.name, host])),
    roles: Object.fromEntries(site.hosts.map(({ name, roles }) => [name, roles.join(' ')])),
  };
}

/** The message of an import that exits 3. */
export async function refusal(format: string, files: Files) {
  const folder = folderOf(files);
  const error = await importSite(format, [folder]).then(
    () => new Error('it was imported'),
    (thrown) => thrown,
  );
  if (!(error instanceof GarboardError) || error.exitCode !== 3 || !error.fix) throw error;
  return error.message.replaceAll(`${folder}/`, '').replaceAll(folder, '.');
}
