import { expect, test } from 'vitest';
import { report, SITE } from './helpers.ts';

const withMode = (mode: string) => `components: { kubeProxy: { args: { proxy-mode: "${mode}" } } }\n`;

test.for([
  ['components.kubeProxy.args.proxy-mode', withMode('ipvs')],
  ['components.kubeProxy.args.proxy-mode', `${withMode('ipvs')}network: { driver: flannel }`],
  ['network.proxyMode', 'network: { proxyMode: none }'],
  ['network.proxyMode', 'network: { driver: flannel, proxyMode: none }'],
])('policies that a Service could get past are refused at %s: %s', async ([path, keys]) => {
  const said = await report(SITE + keys);
  expect(said).toMatch(new RegExp(`^site.yaml:8:\\d+: ${path}: .*NetworkPolicy.*\\n.*network.policy to false.*$`));
});

test.for([
  withMode('iptables'),
  withMode(''),
  `${withMode('ipvs')}network: { policy: false }`,
  `${withMode('ipvs')}network: { driver: calico }`,
  'network: { proxyMode: none, policy: false }',
  'network: { proxyMode: none, driver: none }',
  'network: { driver: cilium }',
])('a site with %s is valid', async (keys) => {
  expect(await report(SITE + keys)).toBe('');
});
