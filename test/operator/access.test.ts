import { chmodSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { fetchHelm, helmVersion } from '../../src/addons/helm-program.ts';
import { openArtifactStore } from '../../src/artifacts/store/open.ts';
import { loadSite } from '../../src/site/load/load.ts';
import { BUSYBOX } from '../lab/checks.ts';
import { CLI, eventually, run, start } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('three');
const HOSTS = ['cp1', 'cp2', 'cp3'];
/** An operator's machine with no cache and no kubeconfig. */
const home = join(inject('scratch'), 'home');
const env = { PATH: '/usr/bin:/bin', HOME: home };
const kubectlPath = join(home, 'kubectl');

const garboard = (args: string[], input?: string) =>
  start(process.execPath, [CLI, '-f', lab.siteFile, ...args], { cwd: home, env, input });
async function kubectl(words: string, input?: string) {
  const { code, stdout, all } = await garboard(['kubectl', '--', ...words.split(' ')], input).result;
  expect(code, all).toBe(0);
  return stdout;
}

/** Starts a command that goes on running, and returns once its output matches. */
async function running(args: string[], pattern: RegExp) {
  const started = garboard(args);
  onTestFinished(() => void started.child.kill());
  let output = '';
  started.child.stdout.on('data', (text) => (output += text));
  await eventually(async () => expect(output).toMatch(pattern), 60);
  return { ...started, match: pattern.exec(output) };
}

test('with the API closed to this machine, kubectl comes from a host, and works with no site file', async () => {
  mkdirSync(home);
  const own = await lab.ssh(
    'cp1',
    "ss -Htn state established '( sport = :22 )' | awk '{ print $4; exit }' | cut -d: -f1",
  );
  const rules = `table inet closed { chain in { type filter hook input priority -10; ip saddr ${own} tcp dport != 22 reject with tcp reset; }; }`;
  for (const host of HOSTS) await lab.ssh(host, `nft '${rules}'`);
  await expect(fetch(`https://${lab.ips.cp1}:6443`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });

  const from = ['--from', 'ops@cp2', '--ssh-config', join(lab.directory, 'ssh_config')];
  const first = await run(process.execPath, [CLI, 'kubectl', ...from, '--', 'get', 'nodes', '-o', 'name'], {
    cwd: home,
    env,
  });
  expect(first, first.all).toMatchObject({ code: 0, stdout: 'node/cp1\nnode/cp2\nnode/cp3\n' });
  expect(first.stderr).toMatch(/Copying kubectl/);
  expect(await kubectl('auth whoami')).toMatch(/garboard:root@.*garboard:cluster-admins/s);
  expect(existsSync(join(home, '.kube'))).toBe(false);
});

test('local files, standard input, exec, cp and the exit code', async () => {
  const command = [
    'sh',
    '-c',
    'trap exit TERM; ln -s busybox /bin/tar; httpd -p 8080 -h /tmp; while echo tick; do sleep 1; done',
  ];
  const spec = { containers: [{ name: 'web', image: BUSYBOX, command }] };
  writeFileSync(
    join(home, 'pod.json'),
    JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec }),
  );
  await kubectl('apply -f pod.json');
  await kubectl('wait pod/web --for condition=Ready');
  expect(await kubectl('exec -i web -- cat', 'typed in')).toBe('typed in');
  const content = 'x'.repeat(5_000_000);
  writeFileSync(join(home, 'sent'), content);
  await kubectl('cp sent web:/tmp/index.html');
  await kubectl('cp web:/tmp/index.html received');
  expect(readFileSync(join(home, 'received'), 'utf8') === content).toBe(true);
  expect((await garboard(['kubectl', '--', 'exec', 'web', '--', 'sh', '-c', 'exit 42']).result).code).toBe(42);
  expect(await garboard(['kubectl', 'get', 'nodes']).result).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('after --'),
  });
});

test('logs -f and port-forward run until they are stopped', async () => {
  const logs = await running(['kubectl', '--', 'logs', '-f', '--tail', '0', 'web'], /tick\ntick\n/);
  logs.child.kill('SIGTERM');
  // kubectl catches the signal, and exits with 1.
  expect(await logs.result).toMatchObject({ code: 1, stderr: expect.not.stringContaining('code:') });
  const { match } = await running(['kubectl', '--', 'port-forward', 'web', ':8080'], /127\.0\.0\.1:(\d+)/);
  expect(await (await fetch(`http://127.0.0.1:${match[1]}`)).text()).toHaveLength(5_000_000);
});

test('Helm installs a chart through the proxy', async () => {
  const { site } = await loadSite([lab.siteFile]);
  const store = openArtifactStore({ source: 'packages', lockFile: join(home, 'helm.lock'), onProgress() {} });
  const helm = await fetchHelm(site, store, await helmVersion(site, store));
  mkdirSync(join(home, 'chart/templates'), { recursive: true });
  writeFileSync(join(home, 'chart/Chart.yaml'), 'apiVersion: v2\nname: chart\nversion: 1.0.0\n');
  writeFileSync(join(home, 'chart/templates/a.yaml'), 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: by-helm }\n');
  const { code, all } = await garboard(['proxy', '--', helm.path, 'install', 'mine', './chart']).result;
  expect(code, all).toBe(0);
  expect(await kubectl('get configmap by-helm -o name')).toBe('configmap/by-helm\n');
});

test('the proxy admits nobody else, outlives the host that it uses, and leaves nothing', async () => {
  await lab.copyFrom('cp1', '/usr/local/bin/kubectl', kubectlPath);
  chmodSync(kubectlPath, 0o755);
  const proxy = await running(['proxy'], /KUBECONFIG=(.*)\n/);
  const [, kubeconfig] = proxy.match;
  const ask = (file: string, ...more: string[]) =>
    run(kubectlPath, ['--kubeconfig', file, '--request-timeout', '5s', 'get', '--raw', '/version', ...more], { env });
  expect((await ask(kubeconfig)).stdout).toContain('gitVersion');

  const { server } = parse(readFileSync(kubeconfig, 'utf8')).clusters[0].cluster;
  expect((await run('cat', [kubeconfig], { uid: 65534 })).stderr).toContain('Permission denied');
  const stranger = await run('curl', ['-sSk', '--noproxy', '*', `${server}/version`], { uid: 65534 });
  expect([stranger.code === 0, stranger.stdout]).toEqual([false, '']);
  writeFileSync(join(home, 'admin.conf'), (await lab.succeed('kubeconfig')).stdout);
  expect((await ask(join(home, 'admin.conf'), '--server', server, '--insecure-skip-tls-verify')).code).toBe(1);

  await lab.act('stop', 'cp1');
  const stopped = Date.now();
  await proxy.reaches(/Moved to the API server on cp[23]/);
  // A measure and no limit.
  console.log(`The proxy moved ${Date.now() - stopped} ms after the power cut`);
  expect((await ask(kubeconfig)).stdout).toContain('gitVersion');
  expect(await kubectl('get node cp2 -o name')).toBe('node/cp2\n');
  proxy.child.kill('SIGINT');
  expect((await proxy.result).code).toBe(0);
  expect(existsSync(kubeconfig)).toBe(false);
  // It boots without the rule that closed its API.
  await lab.act('start', 'cp1');
  await eventually(() => lab.succeed('status'));
});

test("the plug-in's entry joins a kubeconfig, holds no key, and gets one certificate for several commands", async () => {
  const path = join(home, '.kube/config');
  mkdirSync(join(home, '.kube'), { recursive: true });
  writeFileSync(
    path,
    '# mine\nkind: Config\ncontexts:\n- { name: mine, context: { cluster: a, user: b } }\ncurrent-context: mine\n',
  );
  const { code, all } = await garboard(['kubeconfig', '--plugin', '--merge', '--user', 'ada', '--group', 'dev']).result;
  expect(code, all).toBe(0);
  const text = readFileSync(path, 'utf8');
  expect([text.startsWith('# mine\n'), text.includes('key-data'), statSync(path).mode & 0o777]).toEqual([
    true,
    false,
    0o600,
  ]);
  expect(parse(text)['current-context']).toBe('mine');

  for (const _ of [1, 2]) {
    const asked = await run(kubectlPath, ['--context', 'lab-ada@lab-cp1', 'auth', 'whoami'], { cwd: '/', env });
    expect(asked.stdout, asked.all).toMatch(/ada.*dev/s);
  }
  const issued = (await lab.json(0, 'history')).filter(({ command }) => command === 'credential');
  expect(issued).toHaveLength(1);
  expect(Date.parse(issued[0].credential.expires) - Date.parse(issued[0].started)).toBeLessThan(3601_000);
});
