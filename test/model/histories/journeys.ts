import { ROTATIONS, type Rotation } from '../../../src/cluster/key-changes.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import type { Pod } from '../pods.ts';
import { differences } from '../rules/verdicts.ts';
import { type Pins, REMOVALS, type Result, type RunOptions, Scenario } from '../scenario.ts';
import { ipOf, type Layout, ONE_HOST, SEPARATE, STACKED, THREE } from '../sites.ts';
import { PATHS } from '../tls.ts';

/** One command on a cluster in a certain state. */
export interface Journey {
  start: Scenario;
  run: (scenario: Scenario, options?: RunOptions) => Promise<Result>;
  /** What is wrong afterwards, besides what differs from the site file. */
  faults: (scenario: Scenario) => (string | false)[];
  /** What follows a kill, if not the same command. */
  rerun?: Journey['run'];
  /** All that is wrong, for a command that does not end with the site file applied. */
  verdict?: (scenario: Scenario, result: Result) => string[] | Promise<string[]>;
}

export const ABANDON = { allow: ['abandon-hosts'] };

/** With two replicas under a budget, and an agent on one Node. All of them use the API. */
export async function inUse(layout: Layout, versions?: Pins): Promise<Scenario> {
  const scenario = await Scenario.installed(layout, versions);
  const { api } = scenario.datacenter;
  const nodes = Object.values(api.nodes);
  // No budget could be kept while the only worker is drained.
  const drainsOnlyWorker = nodes.length > 1 && nodes.filter(({ taintKeys }) => taintKeys.length === 0).length === 1;
  const web = {
    owner: { kind: 'ReplicaSet', uid: 'web' },
    budget: drainsOnlyWorker ? undefined : 'web',
    usesApi: true,
  };
  const node = Object.keys(api.nodes).at(-1);
  const agent: Pod = { name: 'agent', node, owner: { kind: 'DaemonSet', uid: 'agent' }, usesApi: true };
  api.pods = [{ ...web, name: 'web-a' }, { ...web, name: 'web-b' }, agent];
  scenario.datacenter.wait(10);
  return scenario;
}

/** A client stores a Secret. */
export function write({ datacenter }: Scenario, path: string): void {
  const { api, etcd } = datacenter;
  api.secrets = { ...api.secrets, [path]: api.secrets['default/password'] };
  etcd.write();
}

const has = ({ datacenter }: Scenario, path: string): boolean => path in datacenter.api.secrets;

async function upgrade(layout: Layout, from: Pins, to: Pins): Promise<Journey> {
  return upgradeOf((await inUse(layout, from)).pin(to), Object.values(from));
}

function upgradeOf(start: Scenario, former: string[]): Journey {
  const faults = ({ datacenter }: Scenario) =>
    datacenter.machines.flatMap(({ label, files }) =>
      former.map(
        (version) => Object.keys(files).some((path) => path.includes(`/${version}/`)) && `${label} keeps ${version}`,
      ),
    );
  return { start, run: (scenario, options) => scenario.apply(options), faults };
}

const ROTATED: Record<Exclude<Rotation, 'certificates'>, RegExp> = {
  ca: / CA of uid-1$/,
  'encryption-key': /^key-uid-1$/,
  'service-account-key': /^tokens of uid-1$/,
};

async function rotation(layout: Layout, what: Rotation, days = 0): Promise<Journey> {
  const start = await inUse(layout);
  start.datacenter.wait((days * DAY_MS) / 1000);
  const oldEnd = start.datacenter.machine('cp1').files[PATHS.apiServer].expires ?? 0;
  const oldFiles = ({ datacenter }: Scenario) =>
    datacenter.machines.flatMap(({ label, files, units }) => {
      const loaded = Object.values(units).flatMap(({ process }) => process?.reads.map((path) => process.loaded[path]));
      return [...Object.values(files), ...loaded].map((file) => {
        const { presents = '', accepts = [], expires = Infinity } = file ?? {};
        const isOld =
          what === 'certificates' ? expires <= oldEnd : [presents, ...accepts].some((key) => ROTATED[what].test(key));
        return isOld && `${label} keeps the old ${what}`;
      });
    });
  const restartsPods = what === 'ca' || what === 'service-account-key';
  const faults = (scenario: Scenario) => [
    ...oldFiles(scenario),
    ...scenario.datacenter.api.pods.map(
      ({ name, generation }) => restartsPods && !generation && `${name} was not restarted`,
    ),
  ];
  return { start, run: (scenario, options) => scenario.rotate(what, { allow: ['restart-pods'], ...options }), faults };
}

async function restore(layout: Layout, disaster: (scenario: Scenario) => void, allow: string[] = []): Promise<Journey> {
  const start = await inUse(layout);
  write(start, 'before');
  const backup = start.backup();
  write(start, 'after');
  disaster(start);
  start.datacenter.wait(10);
  return {
    start,
    run: (scenario, options) => scenario.restore(backup, { allow, ...options }),
    faults: (scenario) => [(!has(scenario, 'before') || has(scenario, 'after')) && "the data is not the backup's"],
  };
}

export function wipeAll({ datacenter }: Scenario): void {
  for (const { label } of datacenter.machines) datacenter.wipe(label);
  datacenter.localState = [];
}

function startElsewhere(scenario: Scenario): void {
  wipeAll(scenario);
  for (const { name } of scenario.site.hosts) scenario.move(name, ipOf(name).replace(/\d+$/, '1$&'));
}

/** The members fail in this order, with a write before each while there is a quorum. */
async function recovery(layout: Layout, failing: string[], returning: string[] = []): Promise<Journey> {
  const start = await inUse(layout);
  const { datacenter } = start;
  for (const name of failing) {
    if (datacenter.etcd.leaderId) write(start, `before ${name} failed`);
    datacenter.powerOff(name);
  }
  const written = Object.keys(datacenter.api.secrets);
  for (const name of returning) datacenter.powerOn(name);
  datacenter.wait(10);
  return {
    start,
    async run(scenario, options) {
      const wasRebuilt = scenario.datacenter.clusters.length > 1;
      const result = await scenario.recover({ ...ABANDON, ...options });
      // Once the end of the recovery is recorded anywhere, the refusal names apply.
      return wasRebuilt && result.refusals[0] === 'has-quorum' ? scenario.apply() : result;
    },
    faults: (scenario) => written.map((path) => !has(scenario, path) && `the Secret ${path} is lost`),
  };
}

async function maintenance(layout: Layout): Promise<Journey> {
  const start = await inUse(layout);
  const hosts = Object.keys(layout);
  return {
    start,
    run: (scenario, options) => scenario.maintain({ hosts, command: 'patch', reboot: true }, options),
    faults: ({ datacenter }) =>
      datacenter.machines.map(
        ({ label, commands, bootId }) =>
          (commands.length === 0 || bootId === start.datacenter.machine(label).bootId) && `${label} was not maintained`,
      ),
  };
}

async function defragmentation(): Promise<Journey> {
  const start = await inUse(THREE);
  start.datacenter.etcd.fillQuota();
  return {
    start,
    run: (scenario, options) => scenario.defragment(options),
    faults: ({ datacenter }) => datacenter.etcd.alarms,
  };
}

async function renewal(layout: Layout, powerCut: boolean): Promise<Journey> {
  const start = await inUse(layout);
  const { datacenter } = start;
  datacenter.wait((400 * DAY_MS) / 1000);
  if (powerCut) cutPower(start);
  return { start, run: (scenario, options) => scenario.apply(options), faults: () => [] };
}

export const JOURNEYS: Record<string, () => Promise<Journey>> = {
  'upgrade across two minors': () => upgrade(STACKED, { kubernetes: '1.32.3' }, { kubernetes: '1.34.3' }),
  'upgrade of one host': () => upgrade(ONE_HOST, { kubernetes: '1.33.1' }, { kubernetes: '1.34.3' }),
  'upgrade with one API server': () =>
    upgrade({ cp1: 'ce', w1: 'w', w2: 'w' }, { kubernetes: '1.33.1' }, { kubernetes: '1.34.3' }),
  'upgrade of etcd': () => upgrade(SEPARATE, { etcd: '3.5.19' }, { etcd: '3.6.14' }),
  'upgrade of etcd across two minors': async () =>
    upgradeOf((await inUse(THREE, { kubernetes: '1.36.4', etcd: '3.5.33' })).pin({ etcd: '3.7.1' }), [
      '3.5.33',
      '3.6.14',
    ]),
  'upgrade of containerd': () => upgrade(THREE, { containerd: '1.7.24' }, { containerd: '2.1.9' }),
  ...Object.fromEntries(ROTATIONS.map((what) => [`rotation of the ${what}`, () => rotation(THREE, what)])),
  'rotation of the ca with separate etcd hosts': () => rotation({ cp1: 'cw', e1: 'e', w1: 'w' }, 'ca'),
  'rotation of an expired ca': () => rotation(THREE, 'ca', 3660),
  'renewal of expired leaves': () => renewal(THREE, false),
  'renewal of expired leaves after a power cut': () => renewal(THREE, true),
  'restore onto the same hosts': () => restore({ ...THREE, w1: 'w' }, () => {}),
  'restore with separate etcd hosts': () => restore(SEPARATE, () => {}),
  'restore onto wiped hosts': () => restore(THREE, wipeAll),
  'restore onto blank hosts with other addresses': () =>
    restore(THREE, startElsewhere, [...ABANDON.allow, ...REMOVALS]),
  'restore without a host that still runs': () =>
    restore(
      { ...THREE, w1: 'w' },
      ({ datacenter }) => datacenter.tamper('cp3', { cutFromOperator: true }),
      ABANDON.allow,
    ),
  'recovery from one survivor': () => recovery({ ...THREE, w1: 'w' }, ['cp1', 'cp2']),
  'recovery from the better of two survivors': () =>
    recovery({ ...THREE, e1: 'e', e2: 'e' }, ['cp1', 'cp2', 'e1', 'e2'], ['cp1']),
  'maintenance of every host': () => maintenance({ ...THREE, w1: 'w' }),
  'maintenance of the only host': () => maintenance(ONE_HOST),
  'defragmentation of a full etcd': defragmentation,
};

/** All that is wrong once a command has had its last run. */
export async function faultsAfter(scenario: Scenario, result: Result, journey?: Journey): Promise<string[]> {
  if (journey?.verdict) return journey.verdict(scenario, result);
  const { status, error, outcome } = result;
  if (status !== 'done' && status !== 'incomplete')
    return [`${status}: ${error?.message ?? outcome?.plan.refusals[0]?.message}`];
  const { steps, refusals, warnings } = await scenario.plan();
  const faults = [
    ...differences(scenario),
    ...(journey?.faults(scenario) ?? []),
    ...steps.map(({ id }) => `left to do: ${id}`),
    ...refusals.map(({ message }) => `apply would refuse: ${message}`),
    ...warnings.filter((warning) => /unfinished|Held/.test(warning)),
  ];
  return [...new Set(faults.filter((fault) => fault !== false))];
}

/** Every process starts again from its files. */
function cutPower({ datacenter }: Scenario, losesLocalState = false): void {
  const powered = datacenter.machines.filter((machine) => machine.powered).map(({ label }) => label);
  for (const label of powered) datacenter.powerOff(label);
  for (const label of powered) datacenter.powerOn(label);
  if (losesLocalState) datacenter.localState = [];
  datacenter.wait(10);
}

/** Kills the command before and after each call that `chosen` picks, runs it again, and returns what went wrong. */
export async function faultsAfterKills(journey: Journey, chosen = (_index: number) => true): Promise<string[]> {
  const { calls } = await journey.run(journey.start.clone());
  const found: string[] = [];
  for (const [index, call] of calls.entries()) {
    for (const mishap of chosen(index) ? (['kill-before', 'kill-after'] as const) : []) {
      const scenario = journey.start.clone();
      const attempt = async () => {
        const { status } = await journey.run(scenario, { saboteur: (_call, at) => at === index && mishap });
        if (status !== 'killed') return [`the run was not killed, but ended as ${status}`];
        // The state before a call is the one after the last, so each is tried both as it is and after a power cut.
        if (mishap === 'kill-before') cutPower(scenario, index % 2 === 0);
        return faultsAfter(scenario, await (journey.rerun ?? journey.run)(scenario), journey);
      };
      const faults = await attempt().catch((error: Error) => [error.message]);
      if (faults.length > 0) found.push(`${mishap} call ${index}, ${call}: ${faults.join('; ')}`);
    }
  }
  return found;
}
