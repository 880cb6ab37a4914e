import { describe, expect, test } from 'vitest';
import { addonsOf } from '../../../src/desired/addons/addon.ts';
import { kernelGapsOf, missingPackagesOf } from '../../../src/desired/needs.ts';
import { kernelCall } from '../../../src/host/declarations.ts';
import { inspectionOf } from '../../../src/host/inspection.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { pathsToTry } from '../../../src/observe/paths.ts';
import { planApplyRound } from '../../../src/plan/commands/apply.ts';
import { NOT_BOOTSTRAPPED } from '../../../src/plan/core/context.ts';
import { forecast } from '../../../src/plan/forecast.ts';
import { statusOf } from '../../../src/plan/health/status.ts';
import { problemsFor } from '../../../src/plan/verdict.ts';
import type { Site } from '../../../src/schema/site.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { expectConverges, expectRefused, idsOf, matching, restartsIn, warningsOf } from '../../model/expectations.ts';
import type { Scenario } from '../../model/scenario.ts';
import { Session } from '../../model/session.ts';
import { withArgs } from '../../model/sites.ts';
import { blankWith, installedWith, siteWith } from './settings.ts';

const PAIR = { cp1: 'ce', w1: 'w' };
const NONE = { network: { proxyMode: 'none', policy: false } };
const CHART = { chart: 'oci://example.com/web', version: '1.0.0' };

const observe = ({ datacenter, site }: Scenario) => new Observer(new Session(datacenter, 'reader'), site).observe();
const requestOf = (site: Site) => ({ site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED });

describe('without kube-proxy', () => {
  test('a live cluster gives it up only with the waiver, and takes it back without one', async () => {
    const scenario = await installedWith(PAIR, {
      network: { policy: false },
      components: { kubeProxy: { args: { 'detect-local-mode': 'NodeCIDR' } } },
    });
    scenario.site = await siteWith(PAIR, NONE);
    expect(await expectRefused(scenario, 'fixed-setting')).toContain('--allow change-setting=network.proxyMode');
    const result = await expectConverges(scenario, { allow: ['change-setting=network.proxyMode'] });
    // The daemon must first stop looking after kube-proxy's rules.
    expect(matching(result.ran, /^(restart|prune)/)).toEqual([
      'restart:garboard-routes:cp1',
      'restart:garboard-routes:w1',
      'prune:cp1',
      'prune:w1',
    ]);
    expect(warningsOf(result)).not.toContain('detect-local-mode');
    scenario.site = await siteWith(PAIR, { network: { policy: false } });
    expect(matching((await expectConverges(scenario)).ran, /kube-proxy/)).toHaveLength(2);
  });

  test('the waiver is still needed after a run that only recorded the mode', async () => {
    const scenario = await installedWith(PAIR);
    scenario.site = await siteWith(PAIR, NONE);
    await scenario.apply({ allow: ['change-setting'], limit: ['cp1'] });
    await expectRefused(scenario, 'fixed-setting');
  });

  /** The add-ons of each round of a first install. */
  async function installOf(network: object) {
    const scenario = await blankWith(PAIR);
    const site = await siteWith(PAIR, { network, addons: { app: CHART, proxy: CHART }, dashboard: {} });
    const wanted = Object.fromEntries(addonsOf(site).map(({ name }) => [name, { isCurrent: false, changes: [] }]));
    const observed = { ...(await observe(scenario)), addons: { installed: {}, wanted } };
    const plan = forecast(planApplyRound, requestOf(site), observed);
    const steps = plan.steps.filter(({ id }) => id.startsWith('install-addon'));
    const rounds = [...new Set(steps.map(({ round }) => round))].map((round) =>
      steps.flatMap((step) => (step.round === round ? step.id.slice('install-addon:'.length) : [])).join(' '),
    );
    return { ...plan, rounds };
  }

  test.each([
    [{ policy: false }, ['app headlamp proxy']],
    [{ addon: 'proxy', policy: false }, ['proxy', 'app headlamp']],
    [{ driver: 'flannel', addon: 'proxy', policy: false }, ['flannel proxy', 'app headlamp']],
    [{ driver: 'calico' }, ['app calico proxy', 'headlamp']],
    [{ driver: 'none', addon: 'app' }, ['app proxy', 'headlamp']],
    [{ driver: 'cilium' }, ['cilium', 'app headlamp proxy']],
  ])('a first install with %j never waits for CoreDNS, and installs %j', async (network, rounds) => {
    const plan = await installOf({ ...network, proxyMode: 'none' });
    expect([plan.refusals, matching(idsOf(plan), /await-dns|kube-proxy/), plan.rounds]).toEqual([[], [], rounds]);
  });

  test('the add-on that provides Services does not wait for the cloud controller, which needs them', async () => {
    const site = await siteWith(PAIR, { network: { ...NONE.network, addon: 'proxy' }, addons: { proxy: CHART } });
    const addons = addonsOf({ ...site, cloudProvider: { openstack: { cinder: {} } } });
    expect(addons.map(({ name, needs }) => [name, needs])).toEqual([
      ['openstack-controller', []],
      ['proxy', []],
    ]);
  });

  test("Nodes still need nftables, are asked about the cluster's DNS, and are not scraped for it", async () => {
    const scenario = await installedWith(PAIR, NONE);
    const { site } = scenario;
    const observed = await observe(scenario);
    const { cp1, w1 } = observed.hosts;
    expect(missingPackagesOf(site, site.hosts[1], { ...w1, missingTools: ['nft'] })).toMatchObject([
      { apt: 'nftables' },
    ]);
    expect(inspectionOf(site, {}, () => '', 1, true).join('\n')).toMatch(/inspect_dns .* kubelet &/);
    const hosts = { cp1, w1: { ...w1, resolvesNames: false } };
    expect(problemsFor(requestOf(site), { ...observed, hosts })).toMatchObject([
      { message: expect.stringMatching(/DNS.*w1/) },
    ]);
    const monitored = addonsOf(await siteWith(PAIR, { ...NONE, monitoring: {} }));
    expect(JSON.stringify(monitored)).toMatch(/^(?!.*kube-proxy).*job_name: kubelet/);
  });
});

test("garboard's own NodePort addresses come with no warning, and a site's own that leave one out with one", async () => {
  const scenario = await installedWith(PAIR);
  scenario.site = await siteWith(PAIR, {
    hosts: { w1: { externalIp: '203.0.113.21', ssh: { address: '192.0.2.21' } } },
  });
  const result = await expectConverges(scenario);
  expect(restartsIn(result)).toContain('w1: restart kube-proxy');
  expect(warningsOf(result)).not.toContain('nodeport-addresses');
  scenario.site = withArgs(scenario.site, 'kubeProxy', { 'nodeport-addresses': 'primary' });
  expect(warningsOf(await expectConverges(scenario))).toContain('nodeport-addresses');
});

describe("etcd's frontend", () => {
  const LAYOUT = { cp1: 'ce', e1: 'e', e2: 'e', lb1: 'l' };
  const KEYS = { api: { address: '192.0.2.100' }, etcd: { frontend: true }, firewall: {} };

  test('a load balancer starts after the health port of every member', async () => {
    const { steps } = await (await blankWith(LAYOUT, KEYS)).plan();
    expect(steps.find(({ id }) => id === 'start:garboard-lb:lb1').needs).toEqual(
      expect.arrayContaining(['cp1', 'e1', 'e2'].map((host) => `start:garboard-etcd-health:${host}`)),
    );
  });

  test('a cluster that release 0.2.1 left is healthy without the health port, and a later one is not', async () => {
    const scenario = await installedWith(LAYOUT, KEYS);
    const observed = await observe(scenario);
    const { 'garboard-etcd-health': _, ...units } = observed.hosts.e1.units;
    const hosts = { ...observed.hosts, e1: { ...observed.hosts.e1, units } };
    const problemsAfter = (garboard: string) => {
      const cluster = { ...observed.cluster, record: { ...observed.cluster.record, garboard } };
      return statusOf(requestOf(scenario.site), { ...observed, hosts, cluster }).problems;
    };
    expect(problemsAfter('0.2.1')).toEqual([]);
    expect(problemsAfter(RELEASE)).toEqual([expect.stringContaining('garboard-etcd-health on e1')]);
  });

  test('a member that joins has its health port before it is listed, and one that leaves loses it', async () => {
    const scenario = await installedWith(LAYOUT, KEYS);
    scenario.edit({ e2: 'w', e3: 'e' });
    const { ran } = await expectConverges(scenario);
    expect(matching(ran, /etcd-health|garboard-lb|restart:etcd/).map((id) => id.replace(/#.*/, ''))).toEqual([
      'start:garboard-etcd-health:e3',
      'reload:garboard-lb:lb1',
      'reload:garboard-lb:lb1',
    ]);
  });

  test("the preflight tries the way from a new lb host to each member's health port", async () => {
    const scenario = await blankWith(LAYOUT, KEYS);
    const { site } = scenario;
    const paths = pathsToTry(site, site.hosts.at(-1), (await observe(scenario)).hosts);
    expect(paths.filter(({ port }) => port === 7444).map(({ name }) => name)).toEqual(['cp1', 'e1', 'e2']);
  });
});

test('router advertisements are kept before forwarding is turned on, and only with an IPv6 pod range', async () => {
  const [sysctl, forwarding] = ['net/ipv6/conf/eth0.7/accept_ra', 'net.ipv6.conf.all.forwarding'];
  const scenario = await installedWith(PAIR);
  const observed = await observe(scenario);
  const { w1 } = observed.hosts;
  const state = { ...w1, kernelGaps: [forwarding, sysctl], facts: { ...w1.facts, raInterfaces: ['eth0.7', 'eth1'] } };
  const { site } = scenario;
  const dualStack = { ...site, network: { ...site.network, pods: '10.244.0.0/16,fd00:244::/56' } };
  expect(kernelGapsOf(dualStack, site.hosts[1], state)).toEqual([sysctl, forwarding]);
  expect(kernelGapsOf(site, site.hosts[1], state)).toEqual([]);
  expect(kernelCall(sysctl)).toEqual(['accept_ra_while_forwarding', `/proc/sys/${sysctl}`]);
});
