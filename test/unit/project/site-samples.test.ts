import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { formatProblem, SiteError } from '../../../src/errors/site-error.ts';
import { siteShape } from '../../../src/schema/shape.ts';
import { loadDesign } from '../../../src/site/load/load.ts';
import { PAGES, readPage, SAMPLES, type Sample, samplesIn } from './samples.ts';

const SITE_KEYS = Object.keys(siteShape().properties);
const HEAD = { apiVersion: 'garboard/v1', kind: 'Site', name: 'prod', versions: { kubernetes: '1.37.4' } };
const core = (number: number) => ({ name: `cp${number}`, ip: `192.0.2.1${number}`, roles: ['control-plane', 'etcd'] });
const worker = (number: number) => ({
  name: `w${number}`,
  ip: `192.0.2.2${number}`,
  roles: ['worker'],
  group: 'infra',
});
const FIVE_HOSTS = [core(1), core(2), core(3), worker(1), worker(2)];
const CLOUD = { image: 'debian-13', flavor: 'm1.large', keyName: 'ops', externalNetwork: 'public' };

/** A fragment is an overlay, and must make a valid site with one of these. */
const BASES = [
  { hosts: FIVE_HOSTS },
  { hosts: [core(1)] },
  { hosts: [{ ...core(1), roles: ['control-plane', 'etcd', 'lb'] }], api: { address: '192.0.2.100' } },
  { hosts: FIVE_HOSTS, loadBalancer: { addresses: ['192.0.2.200/29'] } },
  { hosts: FIVE_HOSTS, cloudProvider: { config: './cloud.conf' } },
  { hosts: FIVE_HOSTS, network: { driver: 'calico' } },
  { openstack: { ...CLOUD, pools: { cp: { count: 3, roles: ['control-plane', 'etcd'] } } } },
];

/** The variables whose value must have some form. Any other gets a word. */
const VARIABLES = {
  AGE_PUBLIC_KEY: 'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p',
  ALERT_WEBHOOK: 'https://alerts.example.com/hook',
  MONITORED: 'true',
  PROXY_URL: 'http://proxy.example.com:3128',
};

const manifest = (kind: string, rest = {}) => stringify({ apiVersion: 'v1', kind, metadata: { name: 'a' }, ...rest });
/** The files that the samples name, other than keys and certificates. */
const FILES = {
  'agent.yaml': manifest('Pod', { spec: { containers: [{ name: 'a', image: 'a' }] } }),
  'charts/tools/Chart.yaml': 'apiVersion: v2\nname: tools\nversion: 1.0.0\n',
  'cloud.conf': '[Global]\n',
  'iscsid.conf': 'node.startup = automatic\n',
  'issuers.yaml': manifest('ConfigMap'),
  motd: 'Welcome\n',
  'my-proxy/Chart.yaml': 'apiVersion: v2\nname: my-proxy\nversion: 1.0.0\n',
  'shop.yaml': 'replicas: 2\n',
  'tracing.yaml': 'samplingRatePerMillion: 100\n',
  'webhook.conf': 'kind: Config\n',
};

let folder: string;
afterAll(() => rmSync(folder, { recursive: true }));
beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'garboard-samples-'));
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  };
  const read = (name: string) => readFileSync(join(folder, name), 'utf8');
  const issue = (cert: string, ...flags: string[]) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${cert.replace(/\w+$/, 'key')}`.split(' ');
    const subject = ['-subj', `/CN=${cert.replace(/\W/g, '-')}`, '-days', '3650', '-out', cert];
    execFileSync('openssl', ['req', '-x509', ...key, ...subject, ...flags], { cwd: folder, stdio: 'pipe' });
  };
  for (const [name, text] of Object.entries(FILES)) write(name, text);
  for (const [index, base] of BASES.entries()) write(`base${index}.yaml`, stringify({ ...HEAD, ...base }));
  mkdirSync(join(folder, 'ca'));
  for (const cert of ['ca.crt', 'company-root.crt', 'etcd-ca.crt', 'ca/kubernetes.pem', 'ca/etcd.pem'])
    issue(cert, '-addext', 'keyUsage=keyCertSign');
  const extensions = [
    'subjectAltName=DNS:localhost,IP:127.0.0.1,IP:192.0.2.11',
    'extendedKeyUsage=serverAuth,clientAuth',
  ].flatMap((extension) => ['-addext', extension]);
  issue('cp1.crt', '-CA', 'etcd-ca.crt', '-CAkey', 'etcd-ca.key', ...extensions);
  write('cp1.crt', read('cp1.crt') + read('etcd-ca.crt'));
});

async function problemsOf(text: string, base?: number): Promise<string[]> {
  const file = join(folder, 'site.yaml');
  writeFileSync(file, text);
  const names = [...text.matchAll(/\$\{(\w+)/g)].map(([, name]) => name);
  const env = Object.fromEntries(names.map((name) => [name, VARIABLES[name] ?? 'value']));
  const under = base === undefined ? [] : [join(folder, `base${base}.yaml`)];
  // A file that takes out every host needs a later one that lists some.
  const over = /^hosts: null$/m.test(text) ? under : [];
  try {
    await loadDesign([...under, file, ...over], env);
    return [];
  } catch (error) {
    if (!(error instanceof SiteError)) throw error;
    return error.problems.map(formatProblem);
  }
}

/** A Kubernetes manifest, or a workflow of GitHub or GitLab. No site file could be taken for one. */
const isForeign = (value): boolean =>
  (typeof value?.apiVersion === 'string' && !value.apiVersion.startsWith('garboard') && value.kind !== 'Site') ||
  Boolean(value?.jobs) ||
  Object.entries(value ?? {}).some(([key, job]) => !SITE_KEYS.includes(key) && job?.script);

const isYaml = ({ language }: Sample) => ['yaml', 'yml'].includes(language);

/** `a.b: c` in prose stands for `a: { b: c }`. */
function inlineFragmentOf({ text }: Sample): string | undefined {
  const [, path, value] = text.match(/^([a-zA-Z][\w.]*): (.+)$/) ?? [];
  const keys = path?.split('.') ?? [];
  if (!SITE_KEYS.includes(keys[0]) || ['apiVersion', 'kind'].includes(path)) return undefined;
  return `${keys.map((key, depth) => `${'  '.repeat(depth)}${key}:`).join('\n')} ${value}\n`;
}

async function fragmentProblemsOf(text: string): Promise<string[]> {
  const results: string[][] = [];
  for (const [index, base] of BASES.entries()) {
    // Pools that have no machines yet put off the checks that need hosts, so that base would let too much through.
    if ('openstack' in base && !/^openstack:/m.test(text)) continue;
    const problems = await problemsOf(text, index);
    if (problems.length === 0) return [];
    results.push(problems);
  }
  return results[0];
}

async function problemsOfSample(sample: Sample): Promise<string[]> {
  if (sample.form === 'inline') {
    const fragment = inlineFragmentOf(sample);
    return fragment ? fragmentProblemsOf(fragment) : [];
  }
  if (!isYaml(sample)) {
    const [, key] = sample.text.replace(/^#.*\n/gm, '').match(/^(\w+):\s/) ?? [];
    return SITE_KEYS.includes(key) ? ['this looks like a site file: fence it as yaml'] : [];
  }
  const documents = parseAllDocuments(sample.text);
  const errors = documents.flatMap((document) => document.errors.map(({ message }) => message));
  if (errors.length > 0) return errors;
  const values = documents.map((document) => document.toJS());
  if (values.length > 0 && values.every(isForeign)) return [];
  return values[0]?.apiVersion || values[0]?.kind ? problemsOf(sample.text) : fragmentProblemsOf(sample.text);
}

async function faultsOf(samples: Sample[]): Promise<string[]> {
  const faults: string[] = [];
  for (const sample of samples)
    faults.push(...(await problemsOfSample(sample)).map((problem) => `${sample.place}: ${problem}`));
  return faults;
}

test('every site file and fragment in the docs loads', async () => {
  expect(await faultsOf(SAMPLES)).toEqual([]);
}, 60_000);

test('no YAML block is passed over', () => {
  const fences = PAGES.flatMap((page) =>
    readPage(page)
      .split('\n')
      .flatMap((line, index) => (/(```|~~~)\W*ya?ml/i.test(line) ? `${page}:${index + 1}` : [])),
  );
  expect(fences).not.toEqual([]);
  expect(SAMPLES.filter(isYaml).map(({ place }) => place)).toEqual(fences);
});

const yaml = (text: string) => `\`\`\`yaml\n${text}\n\`\`\``;

test.each([
  ['a misspelt section', yaml('netwrok: { mtu: 1400 }'), 'netwrok'],
  ['a wrong value', yaml('network: { proxyMode: ipvs }'), 'network.proxyMode'],
  ['a rule between keys', yaml('ingress: { group: nowhere }'), 'nowhere'],
  ['a whole file that lacks a key', yaml('apiVersion: garboard/v1\nkind: Site\nname: prod'), 'versions'],
  ['a site with a wrong apiVersion', yaml('apiVersion: v1\nkind: Site'), 'apiVersion'],
  ['a manifest that is not YAML', yaml('apiVersion: v1\nkind: [Pod'), 'Flow sequence'],
  ['a fragment in prose', 'Set `backup.enabeld: false`.', 'enabeld'],
  ['an indented block', 'Write:\n\n    network: { mtu: 1400 }\n', 'fence it as yaml'],
  ['a fence with no language', '```\nnetwork: { mtu: 1400 }\n```', 'fence it as yaml'],
])('the check finds %s', async (_, markdown, fault) => {
  expect(await faultsOf(samplesIn(markdown))).toContainEqual(expect.stringContaining(fault));
});

test.each([
  ['manifests', 'apiVersion: v1\nkind: Namespace\n---\napiVersion: apps/v1\nkind: Deployment'],
  ["GitHub's workflow", 'name: plan\non: pull_request\njobs: { plan: { runs-on: ubuntu-latest } }'],
  ["GitLab's workflow", 'plan:\n  script: [garboard plan]'],
])('%s need only be YAML', async (_, text) => {
  expect(await faultsOf(samplesIn(yaml(text)))).toEqual([]);
});
