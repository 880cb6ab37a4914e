import { settingsOf } from '../cluster/settings.ts';
import { EXTRA_FOLDER, extraFiles, filesNamedIn } from '../render/shipped-files.ts';
import { joinsByScript } from '../schema/roles.ts';
import type { Site } from '../schema/site.ts';
import { PublicText, Secret, secretsIn } from '../util/secret.ts';

const FORMAT = 1;

/** As much of the site as a join needs. Nothing in it depends on the operator's machine. */
export type ServedSite = Omit<Site, 'timeouts'>;

interface StoredSecret {
  $secret: string;
  value?: string;
  isPublic: boolean;
}

/** It holds the values of those secrets only that a joining worker may get. */
export function servedSiteText(site: Site): string {
  const { apiVersion, kind, versions, upgrade, registries, proxy, trustedCas, serve } = site;
  const served: ServedSite = {
    apiVersion,
    kind,
    versions,
    upgrade,
    ...settingsOf(site),
    artifacts: { source: site.artifacts.source },
    pki: { certificateLifetime: site.pki.certificateLifetime },
    ssh: { port: site.ssh.port },
    hosts: site.hosts.map((host) => ({ ...host, ssh: { port: host.ssh.port } })),
  };
  const layers = [
    site.nodes,
    site.groups,
    site.hosts.filter(joinsByScript).map(({ files, staticPods }) => [files, staticPods]),
  ];
  const known = secretsIn({ registries, proxy, trustedCas, serve, layers }).map(([, secret]) => secret);
  const sections = stored(served, new Set([...known, ...filesOfNodes(site)]));
  return `${JSON.stringify({ version: FORMAT, site: sections })}\n`;
}

function filesOfNodes(site: Site): Secret[] {
  const { components, nodes, groups, hosts, apiServer } = site;
  const settings = [components.kubelet, components.kubeProxy, nodes.edits, groups, hosts.map(({ edits }) => edits)];
  const paths = filesNamedIn(JSON.stringify(settings), extraFiles(site)).map(({ path }) => path);
  return Object.entries(apiServer.files).flatMap(([name, text]) =>
    paths.includes(`${EXTRA_FOLDER}/${name}`) ? text : [],
  );
}

function stored(sections: object, withValues: Set<Secret>): object {
  const text = JSON.stringify(sections, function (this: Record<string, unknown>, key, json: unknown) {
    const secret = this[key];
    if (!(secret instanceof Secret)) return json;
    const value = withValues.has(secret) ? secret.reveal() : undefined;
    return { $secret: secret.reference, value, isPublic: secret instanceof PublicText } satisfies StoredSecret;
  });
  return JSON.parse(text) as object;
}

/** Undefined for another version, which an `apply` has written that is yet to restart the service. */
export function parseServedSite(text: string): ServedSite | undefined {
  const { version, site } = JSON.parse(text, (_key, json: Partial<StoredSecret> | null) =>
    json?.$secret === undefined ? json : new (json.isPublic ? PublicText : Secret)(json.$secret, json.value),
  ) as { version: number; site: ServedSite };
  return version === FORMAT ? site : undefined;
}
