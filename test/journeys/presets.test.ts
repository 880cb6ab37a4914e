import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { editHost } from '../lab/checks.ts';
import { buildProgramImages, imageOf, MONITORING } from '../lab/images.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';
import { writeChart } from '../support/charts.ts';

const lab = useSavedLab('single');

test('ingress and monitoring are installed from loaded images, and a chart is reached through Traefik', async () => {
  for (const archive of await buildProgramImages()) await lab.succeed('image', 'load', archive, '--yes');
  const backend = { service: { name: 'web', port: { number: 80 } } };
  const rules = [{ host: 'web.test', http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }];
  const route = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: 'web' }, spec: { rules } };
  writeFileSync(join(lab.directory, 'route.yaml'), stringify(route));
  writeChart('1.0.0', lab.directory);
  editHost(lab, 'cp1', { group: 'infra' });
  lab.edit({
    ingress: { image: imageOf('traefik') },
    monitoring: MONITORING,
    addons: { web: { path: './web' }, route: { manifests: ['./route.yaml'], namespace: 'web', needs: ['traefik'] } },
  });
  await lab.apply();
  const get = () => lab.ssh('spare1', `curl -fsS -m 3 -H 'Host: web.test' http://${lab.ips.cp1}`);
  await eventually(async () => expect(await get()).toBe('hello from 1.0.0'), 60);
});

test('Prometheus has every target up', async () => {
  const address = await lab.kubectl(
    'cp1',
    "get service -n monitoring prometheus -o 'jsonpath={.spec.clusterIP}:{.spec.ports[0].port}'",
  );
  const jobs = [
    'cadvisor',
    'etcd',
    'garboard',
    'kube-apiserver',
    'kube-controller-manager',
    'kube-proxy',
    'kube-scheduler',
    'kubelet',
    'node',
  ];
  await eventually(async () => {
    const { data } = JSON.parse(await lab.ssh('cp1', `curl -fsS -m 10 http://${address}/api/v1/targets`));
    expect(data.activeTargets.map(({ labels, health }) => `${labels.job} ${health}`).sort()).toEqual(
      jobs.map((job) => `${job} up`),
    );
  }, 90);
});

test('the metrics port is closed to a host outside the cluster', async () => {
  const ask = `curl -ksf -m 2 https://${lab.ips.cp1}:7448/healthz`;
  expect([(await lab.trySsh('cp1', ask)).code, (await lab.trySsh('spare1', ask)).code]).toEqual([0, 28]);
});

test('Traefik moves from host ports to an address of the pool, which its Ingresses then show', async () => {
  const address = lab.ips.cp1.replace(/\d+$/, '200');
  lab.edit({ loadBalancer: { addresses: [address] }, ingress: { image: imageOf('traefik'), loadBalancer: address } });
  await lab.apply();
  const get = (at: string) => lab.trySsh('spare1', `curl -fsS -m 3 -H 'Host: web.test' http://${at}`);
  await eventually(async () => {
    expect((await get(address)).stdout).toContain('hello from 1.0.0');
    expect(await lab.kubectl('cp1', 'get ingress -n web web -o jsonpath={.status.loadBalancer.ingress[0].ip}')).toBe(
      address,
    );
    expect((await get(lab.ips.cp1)).code).not.toBe(0);
  }, 60);
});
