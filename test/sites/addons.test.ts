import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { BUSYBOX, siteOf } from '../lab/checks.ts';
import { buildProgramImages, imageOf, MONITORING } from '../lab/images.ts';
import { CORE, idsOf, useLab, WORKER } from '../lab/lab.ts';
import { eventually, run } from '../lab/process.ts';
import { helm, startChartRepository, writeChart } from '../support/charts.ts';
import { startRegistry } from '../support/registry.ts';

const lab = useLab('--control-planes', '3', '--workers', '1');
const PASSWORD = 'a "secret" $word';
let repository: Awaited<ReturnType<typeof startChartRepository>>;
let registry: Awaited<ReturnType<typeof startRegistry>>;

beforeAll(async () => {
  repository = await startChartRepository(['1.0.0', '1.1.0']);
  registry = await startRegistry();
  for (const version of ['1.0.0', '1.1.0'])
    await helm('push', repository.archiveOf(version), `${registry.url.replace('http', 'oci')}/charts`, '--plain-http');
});
afterAll(async () => {
  repository?.stop();
  await registry?.stop();
});

const kubectl = (args: string) => lab.kubectl('cp1', args);
const pageOf = async (namespace: string, service: string, path = '') =>
  lab.ssh(
    'w1',
    `curl -gfsS -m 10 'http://${await kubectl(`get service -n ${namespace} ${service} -o 'jsonpath={.spec.clusterIP}:{.spec.ports[0].port}'`)}/${path}'`,
  );
const expectPage = (name: string, text: string) =>
  eventually(async () => expect(await pageOf(name, name)).toBe(text), 120);
const addonSteps = async (...flags: string[]) => idsOf(await lab.apply(...flags)).filter((id) => id.includes('addon'));

function setAddon(name: string, keys: object | undefined) {
  const { addons = {} } = siteOf(lab);
  lab.edit({ addons: { ...addons, [name]: keys && { ...addons[name], ...keys } } });
}

function manifestFile(name: string, ...objects: object[]) {
  writeFileSync(join(lab.directory, name), objects.map((object) => stringify(object)).join('---\n'));
  return `./${name}`;
}

const DATA = [
  {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'notes.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Note', plural: 'notes' },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  },
  {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'kept' },
    spec: { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/srv/kept' } },
  },
  {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'kept' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  },
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'passing' } },
];
const NOTE = { apiVersion: 'example.com/v1', kind: 'Note', metadata: { name: 'note' }, text: '{{ not a template }}' };

describe('charts and manifests', () => {
  test('one apply bootstraps the cluster, and installs them in the order of their needs', async () => {
    lab.edit({
      firewall: {},
      registries: { [new URL(registry.url).host]: { insecure: true } },
      hosts: [
        { name: 'cp1', ip: lab.ips.cp1, roles: CORE },
        ...['cp2', 'cp3'].map((name) => ({ name, ip: lab.ips[name], roles: ['etcd'] })),
        { name: 'w1', ip: lab.ips.w1, roles: WORKER, group: 'infra' },
      ],
      addons: {
        web: { repository: repository.url, chart: 'web', version: '1.0.0', secretValues: { password: PASSWORD } },
        shop: { chart: `${registry.url.replace('http', 'oci')}/charts/web`, version: '1.0.0', needs: ['web'] },
        data: { manifests: [manifestFile('data.yaml', ...DATA)] },
        notes: { manifests: [manifestFile('note.yaml', NOTE)], needs: ['data'] },
      },
    });
    const { stdout } = await lab.succeed('plan', '--verbose');
    expect(stdout).toMatch(/web 1\.0\.0[^]*Secret web \(new\)/);
    expect(stdout).not.toMatch(/\$word|written-in-the-chart/);
    const ran = await addonSteps();
    expect(ran.indexOf('install-addon:shop')).toBeGreaterThan(ran.indexOf('install-addon:web'));
    expect(ran).toHaveLength(4);
    await expectPage('web', 'hello from 1.0.0');
    await expectPage('shop', 'hello from 1.0.0');
    expect(atob(await kubectl('get secret -n web web -o jsonpath={.data.password}'))).toBe(PASSWORD);
    expect(await kubectl('get note -n notes note -o jsonpath={.text}')).toBe(NOTE.text);
    expect(await lab.ssh('cp1', 'cat /var/lib/garboard/record.json')).not.toContain('$word');
  });

  test('a second plan is empty, and asks no repository', async () => {
    const before = repository.requests.length;
    await lab.expectConverged();
    expect(repository.requests).toHaveLength(before);
    expect((await lab.json(0, 'status')).addons.web).toEqual({ namespace: 'web', chart: 'web 1.0.0', ready: true });
  });

  test('both are upgraded, after a diff with Secrets masked', async () => {
    setAddon('web', { version: '1.1.0', secretValues: { password: 'another $word' } });
    setAddon('shop', {
      version: '1.1.0',
      values: { greeting: 'welcome', broken: null, more: { big: 1e21, none: null } },
    });
    const { stdout } = await lab.succeed('plan');
    expect(stdout).toMatch(
      /ConfigMap shop \(changed\)[^]*-  index.html: hello from 1.0.0\n *\+  index.html: welcome from 1.1.0/,
    );
    expect(stdout).toContain('Secret web (changed)');
    expect(stdout).not.toMatch(/\$word|written-in-the-chart/);
    expect(await addonSteps()).toEqual(['install-addon:web', 'install-addon:shop']);
    await expectPage('web', 'hello from 1.1.0');
    await expectPage('shop', 'welcome from 1.1.0');
    await lab.expectConverged();
  });

  test('edits by hand show as drift, and are repaired', async () => {
    await kubectl('scale -n web deployment/web --replicas 0');
    await kubectl('delete -n shop service/shop');
    await kubectl(`patch -n notes note/note --type merge -p '{"text": "other"}'`);
    const { stdout } = await lab.succeed('plan');
    expect(stdout).toMatch(/Deployment web\/web \(drift: edited\)[^]*-  replicas: 0\n *\+  replicas: 1/);
    expect(stdout).toContain('Service shop (drift: deleted)');
    expect((await addonSteps()).sort()).toEqual(['mend-addon:notes', 'mend-addon:shop', 'mend-addon:web']);
    await expectPage('web', 'hello from 1.1.0');
    await expectPage('shop', 'welcome from 1.1.0');
    expect(await kubectl('get note -n notes note -o jsonpath={.text}')).toBe(NOTE.text);
    await lab.expectConverged();
  });

  test("a broken chart fails at its time limit with the pod's events and log, and leaves the previous release running", async () => {
    const pods = () => kubectl('get pods -n web --field-selector status.phase=Running -l chart=1.1.0 -o name');
    const before = await pods();
    setAddon('web', { version: '1.0.0', values: { broken: true }, timeout: '20s' });
    const { stderr } = await lab.exits(1, 'apply', '--yes');
    expect(stderr).toMatch(/Pod web\/web-[^]*BackOff[^]*no database[^]*code: addon-failed/);
    expect(await pods()).toBe(before);
    setAddon('web', { version: '1.1.0', values: undefined, timeout: undefined });
    expect(await addonSteps()).toEqual([]);
    await expectPage('web', 'hello from 1.1.0');
  });

  test('a run that is killed in the middle of an upgrade is finished by the next', async () => {
    setAddon('web', { values: { broken: true } });
    const running = lab.start('apply', '--yes');
    await eventually(async () =>
      expect(await kubectl('get secrets -n web -l status=pending-upgrade -o name')).not.toBe(''),
    );
    running.child.kill('SIGKILL');
    await running.result;
    setAddon('web', { values: { greeting: 'again' } });
    expect((await lab.succeed('plan')).stdout).toContain('pending-upgrade');
    await lab.apply();
    await expectPage('web', 'again from 1.1.0');
  });

  test('deleted from the file they are removed, and their volumes and CRDs are kept', async () => {
    lab.edit({ addons: undefined });
    expect(await addonSteps()).toEqual(['notes', 'shop', 'data', 'web'].map((name) => `remove-addon:${name}`));
    expect(await kubectl('get deployment,service,secret,configmap -A -o name')).not.toMatch(/web|shop|passing/);
    expect(await kubectl('get crd,pv,pvc -A -o name')).toMatch(/notes\.example\.com\n.*volume\/kept\n.*claim\/kept/);
    await lab.expectConverged();
  });
});

describe('presets', () => {
  const query = async (path: string) => JSON.parse(await pageOf('monitoring', 'prometheus', `api/v1/${path}`)).data;
  const firing = async () =>
    (await query('alerts')).alerts.filter(({ state }) => state === 'firing').map(({ labels }) => labels.alertname);

  test('a request reaches a pod through Traefik, on the chosen group only', async () => {
    for (const archive of await buildProgramImages()) await lab.succeed('image', 'load', archive, '--yes');
    const backend = { service: { name: 'web', port: { number: 80 } } };
    const rules = [{ host: 'web.test', http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }];
    const route = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: 'web' }, spec: { rules } };
    writeChart('2.0.0', lab.directory);
    lab.edit({
      ingress: { image: imageOf('traefik') },
      addons: {
        web: { path: './web' },
        route: { manifests: [manifestFile('route.yaml', route)], namespace: 'web', needs: ['traefik'] },
      },
    });
    await lab.apply();
    const get = (url: string) => run('curl', ['-q', '-fksS', '-m', '3', '--noproxy', '*', '-H', 'Host: web.test', url]);
    await eventually(
      async () => expect(await get(`http://${lab.ips.w1}`)).toMatchObject({ stdout: 'hello from 2.0.0' }),
      60,
    );
    expect((await get(`https://${lab.ips.w1}`)).stdout).toBe('hello from 2.0.0');
    expect((await get(`http://${lab.ips.cp1}`)).code).not.toBe(0);
    await lab.expectConverged();
  });

  test('Prometheus has every target up over verified TLS, and knows the ages of certificates and backups', async () => {
    lab.edit({
      backup: { schedule: 'hourly' },
      monitoring: MONITORING,
    });
    await lab.apply();
    await lab.expectConverged();
    const expected = [
      ...['cp1', 'cp2', 'cp3'].flatMap((host) => [`etcd ${host}`, `garboard ${host}`]),
      ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((job) => `${job} cp1`),
      ...['kubelet', 'cadvisor', 'kube-proxy', 'node'].flatMap((job) => [`${job} cp1`, `${job} w1`]),
    ];
    await eventually(async () => {
      const { activeTargets } = await query('targets');
      const found = activeTargets.map(
        ({ labels, health, lastError, scrapeUrl }) =>
          `${labels.job} ${labels.instance} ${scrapeUrl.slice(0, 5)} ${health}${lastError}`,
      );
      expect(found.sort()).toEqual(expected.map((each) => `${each} https up`).sort());
    }, 90);
    expect(await kubectl('get configmap,secret,deployment -n monitoring -l owner!=helm -o yaml')).not.toMatch(
      /insecure_skip|PRIVATE KEY|kind: Secret/,
    );
    await lab.ssh('cp1', 'systemctl start garboard-backup-run.service; systemctl restart garboard-facts');
    const valueOf = async (expression: string) =>
      Number((await query(`query?query=${encodeURIComponent(expression)}`)).result[0]?.value[1]);
    expect(Math.round(await valueOf('(min(garboard_certificate_expiry_timestamp_seconds) - time()) / 86400'))).toBe(
      365,
    );
    await eventually(
      async () => expect(await valueOf('time() - max(garboard_backup_success_timestamp_seconds)')).toBeLessThan(600),
      90,
    );
    expect((await query('rules')).groups[0].rules.map(({ health }) => health)).toEqual(Array(5).fill('ok'));
    expect(await firing()).toEqual([]);
  });

  test("the metrics port passes on nothing else, and asks for the components' own tokens", async () => {
    const paths = ['etcd/metrics', 'etcd/health', 'etcd/../health', 'kube-scheduler/metrics'];
    const curl = `curl -s --path-as-is --cacert /etc/kubernetes/pki/ca.crt -o /dev/null -w '%{http_code} '`;
    const script = paths.map((path) => `${curl} https://${lab.ips.cp1}:7448/${path}`).join('\n');
    expect(await lab.ssh('w1', script)).toBe('200 503 503 403');
  });

  test('the quorum alert fires when a member stops', async () => {
    await lab.ssh('cp3', 'systemctl stop etcd');
    await eventually(async () => expect(await firing()).toEqual(['EtcdQuorumAtRisk']), 150);
  });

  test('deleted from the file, they leave no unit and no pod', async () => {
    lab.edit({ monitoring: undefined, ingress: undefined, addons: undefined });
    await lab.apply('--allow', 'delete-pod-data');
    expect(await kubectl('get deployment,daemonset -A -o name')).toBe('deployment.apps/coredns');
    expect(await lab.ssh('cp1', 'ls /etc/systemd/system')).not.toMatch(/metrics|facts/);
    await lab.expectConverged();
  });
});

test("with the driver none, a cluster is bootstrapped on the user's own pod network", async () => {
  await lab.succeed('reset', '--yes', '--allow', 'destroy-cluster');
  const ipam = { type: 'host-local', ranges: [[{ subnet: '10.244.0.0/24' }]], routes: [{ dst: '0.0.0.0/0' }] };
  const config = {
    cniVersion: '1.0.0',
    name: 'own',
    plugins: [{ type: 'bridge', bridge: 'own0', isGateway: true, ipam }],
  };
  const labels = { app: 'own' };
  const container = {
    name: 'own',
    image: BUSYBOX,
    command: ['sh', '-c', `echo '${JSON.stringify(config)}' > /net.d/10-own.conflist; sleep 100000`],
    volumeMounts: [{ name: 'config', mountPath: '/net.d' }],
  };
  const volumes = [{ name: 'config', hostPath: { path: '/etc/cni/net.d', type: 'DirectoryOrCreate' } }];
  const pod = { hostNetwork: true, tolerations: [{ operator: 'Exists' }], containers: [container], volumes };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  const daemons = { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'own' }, spec };
  lab.setHosts({ cp1: [...CORE, ...WORKER] });
  lab.edit({
    network: { driver: 'none', addon: 'own' },
    apiServer: { podSecurity: { enforce: 'baseline' } },
    addons: { own: { manifests: [manifestFile('own.yaml', daemons)], privileged: true }, web: { path: './web' } },
  });
  expect(await addonSteps()).toEqual(['install-addon:own', 'install-addon:web']);
  expect(await lab.json(0, 'verify')).toMatchObject({ ok: true });
  expect(await lab.ssh('cp1', 'ls /etc/cni/net.d /etc/systemd/system')).not.toMatch(
    /garboard-routes|garboard.conflist/,
  );
  await lab.expectConverged();
});
