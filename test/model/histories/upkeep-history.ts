import type { Backup } from '../../../src/backup/opened.ts';
import { ROTATIONS } from '../../../src/cluster/key-changes.ts';
import { answers } from '../machine.ts';
import { canHaveQuorum, differences, lacksQuorumAsWarned } from '../rules/verdicts.ts';
import { type Pins, REMOVALS, type Result, type RunOptions, type Scenario } from '../scenario.ts';
import { describeHosts } from '../sites.ts';
import { STARTS } from './history.ts';
import { inUse } from './journeys.ts';
import { Random } from './random.ts';
import { Trouble } from './trouble.ts';

const FIRST: Pins = { kubernetes: '1.33.1', etcd: '3.5.33', containerd: '2.1.8' };
const LATER: Pins[] = [{ kubernetes: '1.33.2' }, { kubernetes: '1.34.3' }, { etcd: '3.6.14' }, { containerd: '2.2.4' }];
const allow = [...REMOVALS, 'restart-pods', 'abandon-hosts', 'skip-host', 'downgrade', 'foreign-data'];
const MAX_COMMANDS = 8;

type Command = [told: string, run: (options: RunOptions) => Promise<Result>];

/** Upkeep under faults, each command on whatever the last one left. Then calm, and an operator who does as told. */
class UpkeepHistory {
  readonly log: string[] = [];
  readonly #random: Random;
  readonly #scenario: Scenario;
  readonly #trouble: Trouble;
  readonly #backup: Backup;
  readonly #laptop: Scenario['datacenter']['localState'];

  constructor(random: Random, scenario: Scenario) {
    this.#random = random;
    this.#scenario = scenario;
    this.#trouble = new Trouble(random, scenario, this.log);
    this.#laptop = scenario.datacenter.localState;
    this.#backup = scenario.backup('h1');
    this.log.push(`start: ${describeHosts(scenario.site)}`);
  }

  async run(): Promise<string> {
    const random = this.#random;
    const { datacenter } = this.#scenario;
    do {
      if (random.oneIn(4)) this.#trouble.fault();
      const command = this.#anyCommand();
      datacenter.wait(random.pick([0, 10]));
      await this.#carryOut(command, { ...this.#trouble.during([10, 40, 150]), limit: undefined });
    } while (random.oneIn(2));

    for (const { label } of datacenter.machines) {
      datacenter.tamper(label, { cutFromPeers: false, cutFromOperator: false });
      datacenter.powerOn(label);
    }
    this.log.push('faults stop');
    const told = new Set<string>();
    let command: Command | undefined = this.#apply;
    for (let count = 0; command; count++) {
      if (count === MAX_COMMANDS) throw new Error('the advice leads nowhere');
      datacenter.wait(10);
      told.add(command[0].split(' ')[0]);
      command = this.#advised(command, await this.#carryOut(command, {}));
    }
    const wrong = differences(this.#scenario);
    if (wrong.length > 0) throw new Error(`nothing is left to do, but: ${wrong.join('; ')}`);
    return [...told].at(-1) ?? '';
  }

  readonly #apply: Command = ['apply', (options) => this.#scenario.apply(options)];
  readonly #restore: Command = ['restore', (options) => this.#scenario.restore(this.#backup, options)];
  readonly #recover: Command = ['recover', (options) => this.#scenario.recover(options)];

  #anyCommand(): Command {
    const [random, scenario] = [this.#random, this.#scenario];
    const { datacenter, site } = scenario;
    const hosts = site.hosts.map(({ name }) => name).filter((_name, index) => index === 0 || random.oneIn(2));
    const upgrade = (): Command => {
      const pins = random.pick(LATER);
      scenario.pin(pins);
      return [`apply ${JSON.stringify(pins)}`, this.#apply[1]];
    };
    const rotate = (): Command => {
      const what = random.pick(ROTATIONS);
      return [`rotate ${what}`, (options) => scenario.rotate(what, options)];
    };
    const maintain = (): Command => {
      const work = { hosts, command: 'patch', reboot: random.oneIn(2), hold: random.oneIn(4) };
      return [`maintain ${JSON.stringify(work)}`, (options) => scenario.maintain(work, options)];
    };
    const recover = (): Command => {
      const members = datacenter.machines.filter(({ data }) => data?.clusterId === datacenter.etcd.id);
      const survivor = random.pick(members);
      const lost = members.filter((member) => member !== survivor).map(({ label }) => label);
      for (const name of lost) datacenter.powerOff(name);
      return [`recover without ${lost.join()}`, this.#recover[1]];
    };
    const defragment = (): Command => ['defrag', (options) => scenario.defragment(options)];
    return random.pick([upgrade, upgrade, rotate, rotate, maintain, recover, () => this.#restore, defragment])();
  }

  /** The command that a refusal or a warning names, where the datacenter bears it out. */
  #advised(last: Command, { status, outcome, refusals, error, shown }: Result): Command | undefined {
    const scenario = this.#scenario;
    if (lacksQuorumAsWarned(scenario.datacenter, { error, shown })) return this.#recover;
    if (!outcome) throw new Error('a run failed although nothing was wrong');
    const { warnings, refusals: refused } = outcome.plan;
    const advice = [...refused.map(({ fix }) => fix), ...warnings].join('\n');
    if (refusals[0] === 'minor-downgrade') {
      const [, component, version] = /Set versions.(\w+) back to ([\d.]*\d)/.exec(advice) ?? [];
      scenario.pin({ [component]: version });
      return this.#apply;
    }
    if (/same garboard restore/.test(advice) || ['data-lost', 'new-cluster', 'keys-lost'].includes(refusals[0]))
      return this.#restore;
    if (/same garboard recover/.test(advice)) return this.#recover;
    if (refusals[0] === 'quorum' && !canHaveQuorum(scenario.datacenter)) return this.#recover;
    const hosts = /garboard maintain (.*) --release/.exec(advice)?.[1].split(' ');
    if (hosts) return ['release', (options) => scenario.maintain({ hosts, release: true }, options)];
    const what = ROTATIONS.find((each) => advice.includes(`Finish it with: garboard rotate ${each}`));
    if (what) return [`rotate ${what}`, (options) => scenario.rotate(what, options)];
    if (status !== 'done') throw new Error(`it ended as ${status}, with no advice that helps`);
    return last === this.#apply ? undefined : this.#apply;
  }

  async #carryOut([told, run]: Command, options: RunOptions): Promise<Result> {
    const { datacenter } = this.#scenario;
    // With no trace on any host or on the laptop, nobody could know of the cluster.
    if (!datacenter.machines.some((machine) => machine.record && answers(machine)))
      datacenter.localState = this.#laptop;
    // Nor of a restore, once every host that took part is wiped.
    const isKnown = () => datacenter.machines.some(({ record }) => record?.cluster?.formerEtcdClusterIds);
    const hasFormer = () => datacenter.machines.some(({ record }) => record?.cluster);
    if (datacenter.clusters.length > 1 && hasFormer() && !isKnown()) datacenter.clusters.length = 1;
    this.log.push(`${told}:`);
    const result = await run({ allow, ...options });
    const reason = result.error?.message ?? result.outcome?.plan.refusals[0]?.message ?? '';
    this.log.push(`    ${result.ran.join(' ')}\n      => ${result.status} ${reason}`);
    return result;
  }
}

/** Returns the last kind of command that the operator needed. A failure carries the seed and all that happened. */
export async function runUpkeepHistory(seed: number): Promise<string> {
  const random = new Random(seed);
  const history = new UpkeepHistory(random, await inUse(random.pick(STARTS), FIRST));
  try {
    return await history.run();
  } catch (error) {
    throw new Error(`seed ${seed}: ${(error as Error).message}\n  ${history.log.join('\n  ')}`, { cause: error });
  }
}
