import { copyFileSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { beforeAll, expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { renderHost } from '../../src/desired/host.ts';
import { parseServedSite, servedSiteText } from '../../src/desired/served-site.ts';
import { SiteError } from '../../src/errors/site-error.ts';
import { commandOf } from '../../src/host/script.ts';
import { desiredStackOf } from '../../src/openstack/plan/desired-stack.ts';
import { designOf } from '../../src/openstack/template/design.ts';
import { type Shape, siteShape } from '../../src/schema/shape.ts';
import type { Site } from '../../src/schema/site.ts';
import { loadSite } from '../../src/site/load/load.ts';
import { ensureParsers, readCommandLine, readNftables, readShellWord, readToml, readXml } from '../support/parsers.ts';
import { privateCa } from '../unit/artifacts/private-ca.ts';
import { clusterWith, controlPlane } from '../unit/render/fixtures.ts';

// Each of these is put into every text of a site file, and into every key that the user chooses.
const SPECIALS = [
  '"',
  "'",
  ' ',
  '$HOME',
  '%n',
  '%40',
  '`id`',
  '\\',
  '#',
  ' # ',
  ': ',
  '<&>',
  ';',
  '\n',
  '\r',
  '\u2028',
];

const folder = mkdtempSync(join(inject('scratch'), 'free-text-'));
const PLAIN = parse(readFileSync(new URL('every-key.yaml', import.meta.url), 'utf8'));
privateCa(folder);
writeFileSync(join(folder, 'policy.yaml'), 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Metadata }]\n');
writeFileSync(
  join(folder, 'pod.yaml'),
  'apiVersion: v1\nkind: Pod\nmetadata: { name: a }\nspec: { containers: [{ image: a }] }\n',
);
beforeAll(ensureParsers);

const isMap = (value: unknown): value is object => typeof value === 'object' && value !== null;
const at = <Value = object>(value: object, path: string[]) => path.reduce((inner, key) => inner[key], value) as Value;

/** Those of all texts. A number or a switch is written without quotes. */
const pathsIn = (value: unknown, path: string[] = []): string[][] =>
  isMap(value)
    ? Object.entries(value).flatMap(([key, inner]) => pathsIn(inner, [...path, key]))
    : typeof value === 'string'
      ? [path]
      : [];

/** The site, or else the lines that validation reports. */
async function loaded(text: string): Promise<{ site?: Site; lines: number[] }> {
  writeFileSync(join(folder, 'site.yaml'), text);
  try {
    return { site: (await loadSite([join(folder, 'site.yaml')], {})).site, lines: [] };
  } catch (error) {
    if (error instanceof SiteError) return { lines: error.problems.map(({ line }) => line) };
    throw error;
  }
}

/** Undefined if validation refuses it. */
const siteOf = async (document: object) => (await loaded(JSON.stringify(document))).site;

function withValue(path: string[], value: unknown) {
  const document = structuredClone(PLAIN);
  at(document, path.slice(0, -1))[path.at(-1) ?? ''] = value;
  return document;
}

/** The text of each file of the site's host, by its path. */
function filesOf(site: Site | undefined, hasFirewalld = false): Record<string, string> {
  if (!site) throw new Error('the site is not valid');
  const cluster = clusterWith();
  const host = { ...controlPlane, ...site.hosts[0], hasFirewalld };
  const { files } = renderHost({ ...cluster, ...site, versions: cluster.versions }, host);
  return Object.fromEntries(
    [...files].flatMap(([path, { content }]) => ('text' in content ? [[path, content.text]] : [])),
  );
}

type Files = Record<string, string>;
const HOSTS_TOML = '/etc/containerd/certs.d/registry.example.com/hosts.toml';
const plainFiles = filesOf(await siteOf(PLAIN));
const yamlIn = (files: Files, name: string) => parse(files[`/etc/kubernetes/${name}.yaml`], { version: '1.1' });
const oidcIn = (files: Files) => yamlIn(files, 'authentication').jwt[0];
const containerdIn = (files: Files) => readToml(files['/etc/containerd/config.toml']);
const backupIn = (files: Files) => JSON.parse(files['/etc/garboard/backup.json']);
const backupJobIn = (files: Files) => JSON.parse(files['/etc/garboard/daemon/backup.json']);
const s3LoginIn = (files: Files) => JSON.parse(files['/etc/garboard/backup-s3.json']);
const proxyIn = (files: Files) => parseEnv(files['/etc/garboard/proxy.env']);
const flagOf = (unit: string) => (files: Files) =>
  readCommandLine(files[`/etc/systemd/system/${unit}.service`])
    .find((word) => word.startsWith('--extra='))
    ?.slice('--extra='.length);

/** As the unit joins the two files. */
function loginIn(files: Files) {
  const { plugins } = readToml(
    files['/etc/containerd/config.toml'] + files['/etc/garboard/registries/registry.example.com.toml'],
  );
  return plugins['io.containerd.cri.v1.images'].registry.configs['registry.example.com'].auth;
}

function rulesIn(files: Files) {
  const rules = files['/etc/garboard/firewall/rules.nft'];
  return readNftables(rules.replace(/^include "(.*)"$/m, (_, path) => files[path]));
}

/** Asserts that `text` has arrived. */
type Check = (text: string, site: Site, path: string[]) => void;

const arrives =
  (read: (files: Files) => unknown): Check =>
  (text, site) =>
    expect(read(filesOf(site))).toBe(text);

/** What a URL may not hold is written with %. */
const arrivesAsUrl =
  (read: (files: Files) => unknown, rest = ''): Check =>
  (text, site) =>
    expect(read(filesOf(site))).toBe(new URL(text).href + rest);

const staysHere: Check = (text, site, path) => {
  const value: { reveal?: () => string } = at(site, path);
  expect([text, join(folder, text), URL.canParse(text) && new URL(text).href]).toContain(value.reveal?.() ?? value);
  expect(filesOf(site)).toEqual(plainFiles);
};

const onlyItsContentArrives: Check = (_text, site) => expect(filesOf(site)).toEqual(plainFiles);

const isAComment: Check = (text, site) => {
  expect(filesOf(site)['/etc/garboard/firewall/rules.nft']).toContain(` # ${text}.\n`);
  expect(rulesIn(filesOf(site))).toBe(rulesIn(plainFiles));
  // Beside firewalld, only the table for the `deny` entries has comments.
  const [files, plain] = [site, { ...site, firewall: plainSite?.firewall }].map((each) => {
    const all = filesOf(each, true);
    return { ...all, '/etc/garboard/firewall/rules.nft': rulesIn(all) };
  });
  expect(files).toEqual(plain);
};
const plainSite = await siteOf(PLAIN);

const reachesTheService: Check = (text, site, path) =>
  expect([text, URL.canParse(text) && new URL(text).href]).toContain(
    at(parseServedSite(servedSiteText(site)) ?? {}, path),
  );

const isOneWord: Check = (text, site, path) => expect(readShellWord(commandOf([at<string>(site, path)]))).toBe(text);

/** With one machine in each pool. */
function templateOf(site: Site) {
  const pools = Object.entries(site.openstack.pools).map(([name, pool]) => [name, { ...pool, count: 1 }]);
  const openstack = { ...site.openstack, pools: Object.fromEntries(pools) };
  return desiredStackOf(designOf({ ...site, openstack }), undefined).template;
}

/** As a whole value, and so not as a part of a script or a resource's name. */
const reachesHeat: Check = (text, site, path) => {
  const textsOf = (template: object) => pathsIn(template).map((each) => at<string>(template, each));
  const [plain, texts] = [textsOf(templateOf(plainSite)), textsOf(templateOf(site))];
  const undigested = (each: string) => each.replace(/\.[\da-f]{8}-1\./, '.');
  expect(texts).toContain(text);
  expect(texts.map((each) => (each === text ? at(PLAIN, path) : undigested(each)))).toEqual(plain.map(undigested));
};

const HEAT_TEXTS = `image flavor keyName zones.0 externalNetwork network subnet securityGroup apiBalancer.pool
  etcdBalancer.pool pools.own.image pools.own.flavor pools.own.keyName pools.own.zones.0 pools.own.extraSecurityGroups.0
  pools.own.imagesVolume.type pools.plain.serverGroup pools.plain.etcdVolume.type`.split(/\s+/);

/** Every value that may hold any of the specials. All others refuse them all. */
const CHECKS: Record<string, Check> = {
  'artifacts.bundle': staysHere,
  'artifacts.crictl': staysHere,
  'artifacts.mirror': staysHere,
  'artifacts.node': staysHere,
  'serve.keystone.url': reachesTheService,
  'serve.keystone.role': reachesTheService,
  'serve.keystone.projectId': reachesTheService,
  'serve.keystone.ca': onlyItsContentArrives,
  'ssh.configFile': staysHere,
  'ssh.identityFile': staysHere,
  'ssh.sudoPassword': staysHere,
  'pki.cluster.cert': staysHere,
  'pki.cluster.key': staysHere,
  'apiServer.audit.policy': onlyItsContentArrives,
  'apiServer.oidc.ca': onlyItsContentArrives,
  'apiServer.files.webhook.yaml': onlyItsContentArrives,
  'cloudProvider.config': onlyItsContentArrives,
  'registries.registry.example.com.ca': onlyItsContentArrives,
  'trustedCas.0': onlyItsContentArrives,
  'apiServer.oidc.issuerUrl': arrives((files) => oidcIn(files).issuer.url),
  'apiServer.oidc.clientId': arrives((files) => oidcIn(files).issuer.audiences[0]),
  'apiServer.oidc.usernameClaim': arrives((files) => oidcIn(files).claimMappings.username.claim),
  'apiServer.oidc.groupsClaim': arrives((files) => oidcIn(files).claimMappings.groups.claim),
  'apiServer.oidc.prefix': arrives((files) => oidcIn(files).claimMappings.username.prefix),
  'apiServer.oidc.groupsPrefix': arrives((files) => oidcIn(files).claimMappings.groups.prefix),
  'nodes.edits.0.value': arrives((files) => yamlIn(files, 'kubelet-config').providerID),
  'nodes.sysctls.kernel.core_pattern': arrives(
    (files) => /^kernel.core_pattern = (.*)$/m.exec(files['/etc/sysctl.d/99-zz-garboard-site.conf'])?.[1],
  ),
  'nodes.files./etc/own.conf.source': onlyItsContentArrives,
  'nodes.staticPods.agent': onlyItsContentArrives,
  'nodes.runtimes.kata.options.ConfigPath': arrives(
    (files) => containerdIn(files).plugins['io.containerd.cri.v1.runtime'].containerd.runtimes.kata.options.ConfigPath,
  ),
  'nodes.containerd.debug.format': arrives((files) => containerdIn(files).debug.format),
  'nodes.hooks.beforeDrain.0': isOneWord,
  'nodes.hooks.beforeReturn.0': isOneWord,
  'scheduler.config.profiles.0.schedulerName': arrives((files) => yamlIn(files, 'scheduler').profiles[0].schedulerName),
  'firewall.allow.0.service': isAComment,
  'firewall.deny.0.service': isAComment,
  'proxy.http': arrives((files) => proxyIn(files).HTTP_PROXY),
  'proxy.https': arrives((files) => proxyIn(files).https_proxy),
  'registries.registry.example.com.mirrors.0': arrivesAsUrl(
    (files) => Object.keys(readToml(files[HOSTS_TOML]).host)[0],
  ),
  'registries.registry.example.com.username': arrives((files) => loginIn(files).username),
  'registries.registry.example.com.password': arrives((files) => loginIn(files).password),
  'components.apiServer.args.extra': arrives(flagOf('kube-apiserver')),
  'components.etcd.args.extra': arrives(flagOf('etcd')),
  'components.controllerManager.args.extra': arrives(flagOf('kube-controller-manager')),
  'components.scheduler.args.extra': arrives(flagOf('kube-scheduler')),
  'components.kubelet.args.extra': arrives(flagOf('kubelet')),
  'components.kubeProxy.args.extra': arrives(flagOf('kube-proxy')),
  'components.containerd.args.extra': arrives(flagOf('containerd')),
  'alerts.webhook': arrives((files) => JSON.parse(files['/etc/garboard/webhook.json']).url),
  'backup.folder': arrives((files) => backupIn(files).folder),
  'backup.s3.endpoint': arrivesAsUrl((files) => backupJobIn(files).s3.url, '/backups'),
  'backup.s3.accessKeyId': arrives((files) => s3LoginIn(files).accessKeyId),
  'backup.s3.secretAccessKey': arrives((files) => s3LoginIn(files).secretAccessKey),
  'openstack.cloud': staysHere,
  'openstack.ca': onlyItsContentArrives,
  ...Object.fromEntries(HEAT_TEXTS.map((key) => [`openstack.${key}`, reachesHeat])),
  'hosts.0.disks.etcd': isOneWord,
  'hosts.0.disks.images': isOneWord,
  'hosts.0.disks.storage': isOneWord,
};

/** At the end, or in a URL's login. */
const spiked = (value: unknown, special: string) => String(value).replace(/(?=@)|$/, () => `${special}z`);

/** For each of the texts, in order, whether it is refused with the special in it. One load tells of them all. */
async function refusalsOf(special: string): Promise<boolean[]> {
  const spike = (_key: string, value: unknown) => (typeof value === 'string' ? spiked(value, special) : value);
  const text = JSON.stringify(PLAIN, spike, 1);
  const { lines } = await loaded(text);
  return text.split('\n').flatMap((line, index) => (/",?$/.test(line) ? lines.includes(index + 1) : []));
}

const refusals = new Map<string, boolean[]>();
for (const special of SPECIALS) refusals.set(special, await refusalsOf(special));

test.each(pathsIn(PLAIN).map((path, index) => [path.join('.'), path, index] as const))(
  '%s is refused, or arrives as text',
  async (name, path, index) => {
    const plain = at<string>(PLAIN, path);
    async function attempt(specials: string[]) {
      const text = spiked(plain, specials.join(''));
      if (existsSync(join(folder, plain))) copyFileSync(join(folder, plain), join(folder, text));
      return { text, site: await siteOf(withValue(path, text)) };
    }
    expect(refusals.get('"')).toHaveLength(pathsIn(PLAIN).length);
    const passed = SPECIALS.filter((special) => !refusals.get(special)?.[index]);
    const accepted = passed.length === 0 || (await attempt(passed)).site ? passed : [];
    // A rule that spans several values judges only those that are valid, so it has had no say yet.
    if (accepted !== passed) for (const special of passed) if ((await attempt([special])).site) accepted.push(special);
    expect(accepted.length > 0, `it takes ${JSON.stringify(accepted)}`).toBe(name in CHECKS);
    if (accepted.length === 0) return;
    // All are tried together, in both orders, since each reading starts a program.
    for (const specials of [accepted, accepted.toReversed()]) {
      const { text, site } = await attempt(specials);
      if (!site) throw new Error(`${JSON.stringify(text)} is refused as a whole`);
      CHECKS[name](text, site, path);
    }
  },
);

test.each([
  'nodes.sysctls',
  'nodes.files',
  'nodes.runtimes',
  'nodes.staticPods',
  'featureGates',
  'dns.stubDomains',
  'nodes.labels',
  'nodes.staticLabels',
  'groups',
  'registries',
  'apiServer.files',
  'components.kubelet.args',
])('a key in %s with a special character is refused', async (name) => {
  const [[key, value], ...others] = Object.entries(at(PLAIN, name.split('.')));
  const withKey = (extra: string) =>
    siteOf(withValue(name.split('.'), Object.fromEntries([[key, value], [extra, value], ...others])));
  expect(await withKey(spiked(key, ''))).toBeDefined();
  for (const special of SPECIALS) expect(await withKey(spiked(key, special)), special).toBeUndefined();
});

test.each(['key', 'value'])("a taint's %s with a special character is refused", async (part) => {
  const withTaint = (special: string) =>
    siteOf(withValue(['nodes', 'taints'], ['key=value:NoSchedule'.replace(part, () => spiked(part, special))]));
  expect(await withTaint('')).toBeDefined();
  for (const special of SPECIALS) expect(await withTaint(special), special).toBeUndefined();
});

test.each(['yes', 'null', '~', '1.10', '0x1F', '12:30', '2030-01-01', '*a', '- a', '[a]'])(
  '%s stays text in YAML',
  async (text) => {
    expect(oidcIn(filesOf(await siteOf(withValue(['apiServer', 'oidc', 'clientId'], text)))).issuer.audiences).toEqual([
      text,
    ]);
  },
);

test("firewalld's files are well-formed XML, with the site's entries", () => {
  const files = Object.entries(filesOf(plainSite, true)).filter(([path]) => path.endsWith('.xml'));
  expect(files).toHaveLength(4);
  expect(files.flatMap(([, text]) => readXml(text))).toEqual(
    expect.arrayContaining([
      ['source', { address: '198.51.100.0/24' }],
      ['port', { port: '9100', protocol: 'tcp' }],
    ]),
  );
});

test('an insecure registry that is listed as its own mirror is one table', async () => {
  const site = await siteOf(
    withValue(['registries', 'registry.example.com', 'mirrors'], ['https://registry.example.com']),
  );
  expect(Object.keys(readToml(filesOf(site)[HOSTS_TOML]).host)).toEqual(['https://registry.example.com']);
});

test('the sample has every key of the schema, or one of the same field', () => {
  const missing = (shape: Shape, values: unknown[], path: string): string[] => {
    const present = values.filter((value) => value !== undefined);
    if (present.length === 0) return [path];
    const inner = shape.items ?? shape.additionalProperties;
    if (inner)
      return missing(
        inner,
        present.flatMap((value) => Object.values(value as object)),
        path,
      );
    return Object.entries(shape.properties ?? {}).flatMap(([key, child]) =>
      missing(
        child,
        present.map((value) => (value as object)[key]),
        `${path}.${key}`,
      ),
    );
  };
  const shared =
    /^\.(groups|firewall\.deny|hosts\.ssh)\.|^\.hosts\.(labels|staticLabels|taints|reserved|edits|sysctls|modules|packages|files|runtimes|containerd|staticPods|hooks)$/;
  // These reach no file of a host. test/unit/addons has them.
  const forHelm =
    /^\.(addons|ingress|monitoring|metricsServer|dashboard|network\.(chart|addon)|cloudProvider\.openstack)$/;
  expect(missing(siteShape(), [PLAIN], '').filter((path) => !shared.test(path) && !forHelm.test(path))).toEqual([
    '.artifacts.imageMirror',
    // A port and a switch, for a load balancer that is not the sample's.
    '.api.addressPort',
    '.api.allAddresses',
    // It has the keys of `oidc`, and cannot stand beside that.
    '.apiServer.oidcProviders',
    '.pki.etcd',
    '.pki.frontProxy',
    // These cannot stand beside keys of the sample. test/unit/openstack has them.
    '.openstack.subnetRange',
    '.openstack.nameservers',
    '.openstack.sshFrom',
    '.openstack.apiFrom',
    '.openstack.nodePortsFrom',
    '.openstack.apiBalancer.provider',
    '.openstack.apiBalancer.floatingIp',
    '.openstack.etcdBalancer.provider',
    '.openstack.controller',
    '.hosts.etcdCertificate',
  ]);
});
