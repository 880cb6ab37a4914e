import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { planText } from '../../../src/cli/output/plan-text.ts';
import { plain } from '../../../src/cli/output/terminal.ts';
import type { Observed } from '../../../src/cluster/observed.ts';
import { Observer } from '../../../src/observe/observer.ts';
import { planApply } from '../../../src/plan/commands/apply.ts';
import { maintenancePlanner } from '../../../src/plan/commands/maintain.ts';
import { NOT_BOOTSTRAPPED, type Request } from '../../../src/plan/core/context.ts';
import { forecast, type Plan } from '../../../src/plan/forecast.ts';
import { loadSite } from '../../../src/site/load/load.ts';
import { RELEASE } from '../../../src/util/release.ts';
import { Datacenter } from '../datacenter.ts';
import { blankMachine } from '../machine.ts';
import { Scenario } from '../scenario.ts';
import { Session } from '../session.ts';

// A program for the benchmark. `prepare FOLDER HOSTS [firewall]` saves site files and observations of the model, and
// `CASE FOLDER` plans from those, so that the model counts toward neither time nor memory.

interface Case {
  file: 'site.yaml' | 'next.yaml';
  observation: 'blank' | 'installed';
  plan: (request: Request, observed: Observed) => Plan;
  /** A step that each host must have. Without one, the plan must be empty. */
  verb?: string;
}

const planMaintenance: Case['plan'] = (request, observed) => {
  const planner = maintenancePlanner({ hosts: request.site.hosts.map(({ name }) => name), reboot: true });
  return forecast(planner, { ...request, runId: 'bench' }, observed);
};

const CASES: Record<string, Case> = {
  install: { file: 'site.yaml', observation: 'blank', plan: planApply, verb: 'start:kubelet' },
  unchanged: { file: 'site.yaml', observation: 'installed', plan: planApply },
  upgrade: { file: 'next.yaml', observation: 'installed', plan: planApply, verb: 'restart:kubelet' },
  maintain: { file: 'site.yaml', observation: 'installed', plan: planMaintenance, verb: 'reboot' },
};

function siteText(size: number, kubernetes: string, hasFirewall: boolean): string {
  const hosts = Array.from({ length: size }, (_, index) => [
    `  - name: h${index}`,
    `    ip: 172.16.${Math.floor(index / 250)}.${1 + (index % 250)}`,
    `    roles: [${index < 3 ? 'control-plane, etcd' : 'worker'}]`,
  ]);
  return [
    'apiVersion: garboard/v1',
    'kind: Site',
    'name: prod',
    `versions: { kubernetes: ${kubernetes} }`,
    'network: { pods: 10.0.0.0/11 }',
    ...(hasFirewall ? ['firewall: {}'] : []),
    'hosts:',
    ...hosts.flat(),
  ].join('\n');
}

/** A line for each host, so that it is read a host at a time, as a real one is. */
function writeObservation(file: string, { hosts, ...rest }: Observed): void {
  writeFileSync(file, [rest, ...Object.entries(hosts)].map((part) => JSON.stringify(part)).join('\n'));
}

async function readObservation(file: string): Promise<Observed> {
  const parts = [];
  for await (const line of createInterface(createReadStream(file))) parts.push(JSON.parse(line));
  const [rest, ...hosts] = parts;
  return { ...rest, hosts: Object.fromEntries(hosts) };
}

async function prepare(folder: string, size: number, hasFirewall: boolean): Promise<void> {
  writeFileSync(join(folder, 'site.yaml'), siteText(size, '1.34.3', hasFirewall));
  writeFileSync(join(folder, 'next.yaml'), siteText(size, '1.35.0', hasFirewall));
  const { site } = await loadSite([join(folder, 'site.yaml')]);
  const datacenter = new Datacenter();
  datacenter.delaysKubelets = true;
  datacenter.machines = site.hosts.map(({ name, ip }) => blankMachine(name, ip, `id-${name}`));
  const save = async (name: Case['observation']): Promise<void> =>
    writeObservation(join(folder, name), await new Observer(new Session(datacenter, 'reader'), site).observe());
  await save('blank');
  const { status, error } = await new Scenario(datacenter, site).apply();
  if (status !== 'done') throw new Error(`the install ended as ${status}`, { cause: error });
  datacenter.wait(60);
  await save('installed');
}

async function measure(folder: string, { file, observation, plan, verb }: Case): Promise<object> {
  const observed = await readObservation(join(folder, observation));
  const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
  const { site } = await loadSite([join(folder, file)]);
  const loaded = performance.now();
  const made = plan({ site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED }, observed);
  const planned = performance.now();
  const text = planText(made, plain, false);
  const [ended, { user, system }] = [performance.now(), process.cpuUsage(cpuBefore)];
  const isRight = verb
    ? made.steps.filter(({ id }) => id.startsWith(`${verb}:`)).length === site.hosts.length
    : text.endsWith('No changes. The hosts match the site file.');
  if (!isRight || made.refusals.length > 0) throw new Error(`this is not the plan to measure:\n${text}`);
  return {
    steps: made.steps.length,
    seconds: (ended - started) / 1000,
    forecastSeconds: (planned - loaded) / 1000,
    cpuSeconds: (user + system) / 1e6,
    megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6,
  };
}

const [command, folder, size, variant] = process.argv.slice(2);
if (command === 'prepare') await prepare(folder, Number(size), variant === 'firewall');
else console.log(JSON.stringify(await measure(folder, CASES[command])));
