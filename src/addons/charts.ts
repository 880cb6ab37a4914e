import { mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Workspace } from '../artifacts/source.ts';
import { revealed } from '../artifacts/upstream/access.ts';
import { DOCKER_HUB } from '../components/index.ts';
import type { ChartSource } from '../desired/addons/addon.ts';
import { GarboardError, messageOf } from '../errors/error.ts';
import { toYaml } from '../render/files.ts';
import type { Site } from '../schema/site.ts';
import { sha256Of, sha256OfFile } from '../system/digest.ts';
import { readIfPresent } from '../system/files.ts';
import type { ExtraRef } from '../versions/software.ts';
import { LOGINS_FOLDER, type RunHelm } from './helm-program.ts';

type Remote = Extract<ChartSource, { kind: 'remote' }>;

const REQUESTS_IN_A_PULL = 4;
const SKIP_VERIFY = '--insecure-skip-tls-verify';
const DOCKER_HUB_NAMES = ['docker.io', DOCKER_HUB];

export function chartRef({ chart, repository, version }: Remote): ExtraRef {
  const place = (repository ?? chart.replace(/\/[^/]*$/, '')).replace(/^\w+:\/\//, '').replace(/[^\w.-]+/g, '_');
  return { component: 'chart', version, arch: place, file: `${chart.split('/').at(-1)}.tgz` };
}

/** Returns the path of the archive. The login goes to Helm in a file, and never in its command line. */
export async function pullChart(helm: RunHelm, site: Site, source: Remote, { folder }: Workspace): Promise<string> {
  const { chart, repository, version } = source;
  const [logins, into] = [join(folder, LOGINS_FOLDER), join(folder, 'pulled')];
  await Promise.all([mkdir(logins, { recursive: true }), mkdir(into)]);
  const call = {
    goal: `fetch the chart ${chart} ${version}`,
    seconds: REQUESTS_IN_A_PULL * site.timeouts.request,
    home: folder,
  };
  const pull = (name: string, ...flags: string[]): Promise<string> =>
    helm(['pull', name, `--version=${version}`, `--destination=${into}`, ...flags], call);

  async function prepareFor(url: string): Promise<ServerAccess & { caFile?: string }> {
    const access = accessTo(site, new URL(url).host);
    const { loginKey, username, password, cas } = access;
    // With no entry at all, Helm would ask the operator's keychain.
    const login = username ? { auth: Buffer.from(`${username}:${password}`).toString('base64') } : {};
    await writeFile(join(logins, 'config.json'), JSON.stringify({ auths: { [loginKey]: login } }));
    // Helm trusts either this file or the system's CAs.
    const caFile = cas.length > 0 ? join(folder, 'ca.crt') : undefined;
    if (caFile) await writeFile(caFile, [...cas, ...(await import('node:tls')).rootCertificates].join('\n'));
    return { ...access, caFile };
  }

  async function fromRegistry(url: string): Promise<void> {
    const { insecure, caFile } = await prepareFor(url);
    if (insecure) await pull(url, SKIP_VERIFY).catch(() => pull(url, '--plain-http'));
    else await pull(url, ...(caFile ? [`--ca-file=${caFile}`] : []));
  }

  async function fromRepository(url: string): Promise<void> {
    const { username, password, insecure, caFile } = await prepareFor(url);
    const repositories = [{ name: 'own', url, username, password, caFile, insecure_skip_tls_verify: insecure }];
    await writeFile(join(folder, 'config/repositories.yaml'), JSON.stringify({ repositories }));
    await helm(({ repoUpdate }) => ['repo', 'update', ...repoUpdate], call);
    // Helm applies a repository's own `insecure_skip_tls_verify` only to its index.
    await pull(`own/${chart}`, ...(insecure ? [SKIP_VERIFY] : [])).catch(async (error: unknown) => {
      // An index may lead to a registry, which Helm then approaches with the repository's CAs and TLS server name.
      const link = registryLinkIn((await readIfPresent(join(folder, 'cache/repository/own-index.yaml'))) ?? '', source);
      if (!link) throw error;
      await fromRegistry(link);
    });
  }

  await (repository ? fromRepository(repository) : fromRegistry(chart));
  return join(into, (await readdir(into))[0] ?? '');
}

interface ServerAccess {
  /** Where Helm looks for the login in a Docker `config.json`. */
  loginKey: string;
  username?: string;
  password?: string;
  insecure?: boolean;
  cas: string[];
}

function accessTo({ registries, trustedCas }: Site, host: string): ServerAccess {
  const isHub = DOCKER_HUB_NAMES.includes(host);
  const entries = Object.entries(registries)
    .filter(([name]) => (isHub ? DOCKER_HUB_NAMES.includes(name) : name === host))
    .map(([, entry]) => entry);
  const login = entries.find(({ username }) => username);
  return {
    loginKey: isHub ? 'https://index.docker.io/v1/' : host,
    username: login?.username,
    password: login?.password?.reveal(),
    insecure: entries.some(({ insecure }) => insecure),
    cas: revealed([...entries.map(({ ca }) => ca), ...trustedCas]),
  };
}

/** Without its tag. An index may have tens of megabytes, so it is searched and not parsed. */
function registryLinkIn(index: string, { chart, version }: Remote): string | undefined {
  const links = index.match(/oci:\/\/[\w.:/+-]+/g);
  return links?.find((link) => link.endsWith(`/${chart}:${version}`))?.replace(/:[^:]*$/, '');
}

/** Helm reads the text as a file, so nothing in it is taken for a template. */
export async function writeManifestChart(folder: string, text: string): Promise<string> {
  await mkdir(join(folder, 'templates'), { recursive: true });
  await writeFile(join(folder, 'Chart.yaml'), toYaml({ apiVersion: 'v2', name: 'manifests', version: '1.0.0' }));
  await writeFile(join(folder, 'objects.yaml'), text);
  await writeFile(join(folder, 'templates/objects.yaml'), '{{ .Files.Get "objects.yaml" }}\n');
  return folder;
}

export const NO_HIDDEN_FILES = 'none';

const HIDDEN = /(^|\/)\./;
/** An editor's or git's files are no change to the chart. */
const CLUTTER = /(^|\/)(\.(git\w*|hg|svn|idea|vscode|DS_Store)(\/|$)|\.#|\.[^/]*\.sw.$)/;

/** Hidden files, such as `.helmignore`, have a digest of their own, since a release's recipe leaves them out. */
export async function digestOfLocalChart(path: string, part: 'visible' | 'hidden'): Promise<string> {
  const isHidden = part === 'hidden';
  try {
    if (!(await stat(path)).isDirectory()) return isHidden ? NO_HIDDEN_FILES : await sha256OfFile(path);
    const lines: string[] = [];
    for (const name of (await readdir(path, { recursive: true })).sort()) {
      const file = join(path, name);
      if (HIDDEN.test(name) === isHidden && !CLUTTER.test(name) && (await stat(file)).isFile())
        lines.push(`${await sha256OfFile(file)} ${relative(path, file)}`);
    }
    return isHidden && lines.length === 0 ? NO_HIDDEN_FILES : sha256Of(lines.join('\n'));
  } catch (error) {
    throw new GarboardError('chart-unreadable', `cannot read the chart: ${messageOf(error)}`, {
      fix: "Check the add-on's path in the site file.",
    });
  }
}
