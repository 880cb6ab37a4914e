import { Observer } from '../../../src/observe/observer.ts';
import { planApplyRound } from '../../../src/plan/commands/apply.ts';
import { NOT_BOOTSTRAPPED } from '../../../src/plan/core/context.ts';
import { forecast } from '../../../src/plan/forecast.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { Datacenter } from '../datacenter.ts';
import { blankMachine } from '../machine.ts';
import { Session } from '../session.ts';
import { hostOf, siteOf } from '../sites.ts';

// A program for the benchmark. It plans the install of so many blank hosts, which is the largest plan that a site has.
const hosts = Array.from({ length: Number(process.argv[2]) }, (_, index) =>
  hostOf(`h${index}`, index < 3 ? 'ce' : 'w', `172.16.${Math.floor(index / 250)}.${1 + (index % 250)}`),
);
const small = siteOf(hosts);
const site = { ...small, network: { ...small.network, pods: '10.0.0.0/11' } };
const datacenter = new Datacenter();
datacenter.machines = hosts.map(({ name, ip }) => blankMachine(name, ip, `id-${name}`));
const observed = await new Observer(new Session(datacenter, 'reader'), site).observe();

const started = performance.now();
const { steps, refusals } = forecast(
  planApplyRound,
  { site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED },
  observed,
);
const seconds = (performance.now() - started) / 1000;
if (steps.length < hosts.length) throw new Error(`there is no plan: ${refusals[0]?.message}`);
console.log(JSON.stringify({ seconds, steps: steps.length, megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6 }));
