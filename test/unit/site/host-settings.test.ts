import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { renderCoreDns } from '../../../src/components/index.ts';
import { renderHost } from '../../../src/desired/host.ts';
import { parseServedSite, servedSiteText } from '../../../src/desired/served-site.ts';
import { flagsIn } from '../../../src/render/unit-file.ts';
import { siteSchema } from '../../../src/schema/site-schema.ts';
import { withoutSecrets } from '../../../src/util/secret.ts';
import { siteWith } from '../plan/settings.ts';
import { clusterWith, controlPlane } from '../render/fixtures.ts';
import { folder } from './helpers.ts';

writeFileSync(join(folder, 'plain.conf'), '\uFEFFa = "b" $c %d\r\n');
writeFileSync(join(folder, 'binary.bin'), Buffer.from([0x7f, 0, 0xff]));
writeFileSync(join(folder, 'deployment.yaml'), 'apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: a }\n');

const problemsOf = (keys: object): Promise<string[]> =>
  siteWith({ cp1: 'ce' }, keys).then(
    () => [],
    (error) => error.problems.map(({ path }) => path),
  );

async function filesWith(keys: object) {
  const [site, cluster] = [await siteWith({ cp1: 'ce' }, keys), clusterWith()];
  const { files } = renderHost({ ...cluster, ...site, versions: cluster.versions }, controlPlane);
  return Object.fromEntries([...files].map(([path, { content }]) => [path, content.text]));
}

const provider = (name: string, prefix?: string) => ({
  issuerUrl: `https://${name}.example.com`,
  clientId: 'k',
  prefix,
});

test.each([
  [{ nodes: { sysctls: { 'net.ipv4.ip_forward': 0 } } }, 'ip_forward'],
  [{ nodes: { sysctls: { 'vm/overcommit_memory': 2 } } }, 'overcommit_memory'],
  [{ nodes: { sysctls: { 'net.netfilter.nf_conntrack_max': 9 } } }, 'nf_conntrack_max'],
  [{ nodes: { sysctls: { 'net/../../etc/passwd': 1 } } }, 'sysctls'],
  [{ nodes: { packages: ['curl-'] } }, 'packages'],
  [{ nodes: { packages: [{}] } }, 'packages'],
  [{ nodes: { files: { '/run/a': 'plain.conf' } } }, 'nodes.files'],
  [{ nodes: { files: { '/etc': 'plain.conf' } } }, 'nodes.files'],
  [{ nodes: { files: { '/etc/a': 'plain.conf', '/etc/a/b': 'plain.conf' } } }, 'nodes.files'],
  [{ nodes: { files: { '/var/lib/etcd/member/x': 'plain.conf' } } }, 'nodes.files'],
  [{ nodes: { files: { '/etc/a': 'binary.bin' } } }, 'nodes.files'],
  [{ nodes: { files: { '/etc/a': { source: 'plain.conf', mode: 4755 } } } }, 'mode'],
  [{ groups: { a: { files: { '/etc/a': { source: 'plain.conf', restart: ['etcd.service'] } } } } }, 'restart'],
  [{ hosts: { cp1: { staticPods: { a: 'deployment.yaml' } } } }, 'staticPods'],
  [{ nodes: { runtimes: { runc: { binary: '/bin/a' } } } }, 'runc'],
  [{ nodes: { runtimes: { a: {} } } }, 'runtimes'],
  [{ nodes: { containerd: { root: '/srv' } } }, 'root'],
  [{ nodes: { containerd: { plugins: { 'io.containerd.grpc.v1.cri': { sandbox_image: 'a' } } } } }, 'sandbox_image'],
  [{ dns: { stubDomains: { 'cluster.local': ['192.0.2.53'] } } }, 'stubDomains'],
  [{ dns: { stubDomains: { 'a.svc.cluster.local': ['192.0.2.53'] } } }, 'stubDomains'],
  [{ dns: { stubDomains: { 'corp.example': [] } } }, 'stubDomains'],
  [{ apiServer: { oidcProviders: [provider('a'), provider('b')] } }, 'prefix'],
  [{ apiServer: { oidcProviders: [provider('a'), provider('b', 'oidc:corp:')] } }, 'prefix'],
  [{ apiServer: { oidcProviders: [provider('a'), provider('b', '-')] } }, 'prefix'],
  [
    {
      apiServer: {
        oidcProviders: ['a', 'b'].map((name) => ({ ...provider(name, name), groupsClaim: 'g', groupsPrefix: 'g:' })),
      },
    },
    'oidcProviders[1]',
  ],
  [{ apiServer: { oidcProviders: [provider('a'), provider('a', 'b:')] } }, 'issuerUrl'],
  [{ apiServer: { oidc: provider('a'), oidcProviders: [provider('b')] } }, 'oidcProviders'],
  [{ scheduler: { config: { clientConnection: { kubeconfig: '/a' } } } }, 'kubeconfig'],
  [{ metricsServer: {}, monitoring: {} }, 'metricsServer'],
])('%j is refused', async (keys, place) => {
  expect(await problemsOf(keys)).toEqual([expect.stringContaining(place)]);
});

test('no file that garboard writes can be the target of files', async () => {
  const paths = Object.keys(
    await filesWith({ firewall: {}, backup: {}, monitoring: {}, nodes: { modules: ['a'], sysctls: { 'a.b': 1 } } }),
  );
  const files = Object.fromEntries(paths.map((path) => [path, 'plain.conf']));
  expect(paths.length).toBeGreaterThan(80);
  expect(await problemsOf({ nodes: { files } })).toHaveLength(paths.length);
});

test('a file saved on Windows arrives as plain text, and the record and the join service can read the settings back', async () => {
  const nodes = {
    files: { '/etc/a': 'plain.conf', '/etc/b': { Source: 'plain.conf', mode: '0640' } },
    packages: ['age'],
  };
  expect(await filesWith({ nodes })).toMatchObject({ '/etc/a': 'a = "b" $c %d\n' });
  const site = await siteWith({ cp1: 'ce' }, { nodes });
  expect(JSON.stringify(site)).not.toContain('$c');
  expect(withoutSecrets(siteSchema.shape.nodes.parse(withoutSecrets(site.nodes)))).toEqual(withoutSecrets(site.nodes));
  expect(parseServedSite(servedSiteText(site)).nodes.files['/etc/b'].source.reveal()).toContain('$c');
});

test("runtimes and settings are merged into containerd's configuration, which still ends in the table for logins", async () => {
  const files = await filesWith({
    registries: { 'example.com': { username: 'a', password: 'b' } },
    nodes: {
      snapshotter: 'native',
      runtimes: { nvidia: { binary: '/usr/bin/nvidia-container-runtime' }, gvisor: { type: 'io.containerd.runsc.v1' } },
      containerd: { plugins: { 'io.containerd.cri.v1.images': { max_concurrent_downloads: 9 } } },
    },
  });
  const { plugins } = parseToml(
    files['/etc/containerd/config.toml'] + files['/etc/garboard/registries/example.com.toml'],
  );
  expect(plugins['io.containerd.cri.v1.images']).toMatchObject({
    max_concurrent_downloads: 9,
    use_local_image_pull: true,
    registry: { configs: { 'example.com': { auth: { username: 'a' } } } },
  });
  expect(plugins['io.containerd.cri.v1.runtime'].containerd.runtimes).toEqual({
    runc: { runtime_type: 'io.containerd.runc.v2', options: { SystemdCgroup: true } },
    nvidia: {
      runtime_type: 'io.containerd.runc.v2',
      options: { SystemdCgroup: true, BinaryName: '/usr/bin/nvidia-container-runtime' },
    },
    gvisor: { runtime_type: 'io.containerd.runsc.v1' },
  });
});

test("feature gates reach every Kubernetes component, before a component's own", async () => {
  const files = await filesWith({
    featureGates: { Bb: false, Aa: 'on' },
    components: { kubelet: { args: { 'feature-gates': 'Aa=false' } } },
  });
  const gatesOf = (unit: string) => flagsIn(files[`/etc/systemd/system/${unit}.service`])['feature-gates'];
  expect(['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'].map(gatesOf)).toEqual(
    Array(4).fill('Aa=true,Bb=false'),
  );
  expect(gatesOf('kubelet')).toBe('Aa=true,Bb=false,Aa=false');
});

test('each OIDC provider is an authenticator of its own', async () => {
  const files = await filesWith({ apiServer: { oidcProviders: [provider('a'), provider('b', 'b:')] } });
  expect(
    parse(files['/etc/kubernetes/authentication.yaml']).jwt.map(({ claimMappings }) => claimMappings.username.prefix),
  ).toEqual(['oidc:', 'b:']);
});

test("a stub domain that covers the cluster's own leaves that to the cluster", () => {
  const spec = { version: '1', address: '', domain: 'k8s.corp.example', replicas: 1, upstreams: [], tolerations: [] };
  const objects = renderCoreDns({ ...spec, stubDomains: { 'corp.example': ['192.0.2.53'] } });
  const { Corefile } = objects.find(({ kind }) => kind === 'ConfigMap').data;
  expect(Corefile.match(/^\S.*\{$/gm)).toEqual(['.:1053 k8s.corp.example:1053 {', 'corp.example:1053 {']);
});
