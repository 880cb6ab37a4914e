import { CONFIG } from '../../cluster/paths.ts';
import type { DesiredFile } from '../../render/desired.ts';
import { NOTICE, secretFile, textFile } from '../../render/files.ts';
import type { Site } from '../../schema/site.ts';
import { textOf } from '../../util/secret.ts';

type Registries = Site['registries'];

export const HOSTS_FOLDER = '/etc/containerd/certs.d';
/** The server behind the name docker.io. */
export const DOCKER_HUB = 'registry-1.docker.io';

/** Without control characters, a JSON string is a TOML one. */
const toml = JSON.stringify;
const serverOf = (registry: string): string => (registry === 'docker.io' ? DOCKER_HUB : registry);
const caPath = (registry: string): string => `${HOSTS_FOLDER}/${registry}/ca.crt`;

export const loginPath = (registry: string): string => `${CONFIG}/registries/${registry}.toml`;

/** containerd reads these at each pull. */
export function registryFiles(registries: Registries): DesiredFile[] {
  const tlsOf = (host: string): string => {
    const { ca, insecure } = (Object.hasOwn(registries, host) && registries[host]) || {};
    return (ca ? `ca = ${toml(caPath(host))}\n` : '') + (insecure ? 'skip_verify = true\n' : '');
  };
  const section = (url: string, lines: string): string =>
    `\n[host.${toml(url)}]\ncapabilities = ["pull", "resolve"]\n${lines}`;
  return Object.entries(registries).flatMap(([name, { mirrors, ca, insecure }]) => {
    const mirrorSections = mirrors.map((url) => {
      const [, , host = '', ...path] = url.split('/');
      return section(url, tlsOf(host) + (path.includes('v2') ? 'override_path = true\n' : ''));
    });
    const secure = `https://${serverOf(name)}`;
    const ownSection = mirrors.includes(secure) ? '' : section(secure, tlsOf(name));
    // The sections are tried in order, and the server last.
    const text = insecure
      ? `server = ${toml(`http://${serverOf(name)}`)}\n${mirrorSections.join('')}${ownSection}`
      : `server = ${toml(secure)}\n${tlsOf(name)}${mirrorSections.join('')}`;
    return [
      textFile(`${HOSTS_FOLDER}/${name}/hosts.toml`, NOTICE + text, 0o644),
      ...(ca ? [textFile(caPath(name), textOf(ca), 0o644)] : []),
    ];
  });
}

/** Lines for the last table of containerd's configuration. Each is a file, so that it can be kept or replaced by itself. */
export function loginFiles(registries: Registries): DesiredFile[] {
  return Object.entries(registries).flatMap(([name, { username, password }]) => {
    if (username === undefined || !password) return [];
    const login = `{ username = ${toml(username)}, password = ${toml(textOf(password))} }`;
    return secretFile(loginPath(name), `${NOTICE}${toml(serverOf(name))} = { auth = ${login} }\n`);
  });
}
