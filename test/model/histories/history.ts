import { answers } from '../machine.ts';
import { differences, isTrue, lacksQuorumAsWarned, surprises } from '../rules/verdicts.ts';
import { REMOVALS, type Result, type RunOptions, Scenario } from '../scenario.ts';
import { describeHosts, type Layout, withArgs } from '../sites.ts';
import { CRASH } from '../unit-text.ts';
import { COMPONENTS, randomEdit } from './edits.ts';
import { Random } from './random.ts';
import { Trouble } from './trouble.ts';

export const STARTS: Layout[] = [
  { h1: 'cew' },
  { h1: 'ce', h2: 'w' },
  { h1: 'cew', h2: 'cew', h3: 'cew' },
  { h1: 'ce', h2: 'ce', h3: 'ce', h4: 'w' },
  { h1: 'cw', h2: 'e', h3: 'e', h4: 'e' },
  { h1: 'ce', h2: 'ce', h3: 'e', h4: 'e', h5: 'ew' },
];

/** One cluster's life: edits, faults and runs, then calm and a last run. */
class History {
  readonly log: string[] = [];
  readonly #random: Random;
  readonly #scenario: Scenario;
  readonly #trouble: Trouble;
  readonly #laptop: Scenario['datacenter']['localState'];

  constructor(random: Random, scenario: Scenario) {
    this.#random = random;
    this.#scenario = scenario;
    this.#trouble = new Trouble(random, scenario, this.log, true);
    this.#laptop = scenario.datacenter.localState;
    this.log.push(`start: ${describeHosts(scenario.site)}`);
  }

  async calm(): Promise<string> {
    this.log.push(randomEdit(this.#scenario, this.#random));
    this.#scenario.datacenter.wait(10);
    const result = await this.#apply({});
    const [plan, ...again] = result.shown;
    const wrong = [
      ...(plan ? surprises(plan, result) : []),
      ...(again.length > 0 ? ['the operator was asked twice'] : []),
      ...(plan?.warnings.some((warning) => warning.includes('API will pause')) ? [] : result.apiOutages),
    ];
    if (wrong.length > 0) throw new Error(`the run was not as forecast: ${wrong.join('; ')}`);
    return this.#judge(result);
  }

  async stormy(): Promise<string> {
    const random = this.#random;
    const { datacenter } = this.#scenario;
    do {
      if (random.oneIn(2)) {
        this.#trouble.fault();
        if (random.oneIn(3)) await this.#checkEmptyPlan();
      }
      if (!random.oneIn(5)) this.log.push(randomEdit(this.#scenario, random));
      const { components } = this.#scenario.site;
      if (random.oneIn(12)) {
        const component = random.pick(COMPONENTS);
        this.#scenario.site = withArgs(this.#scenario.site, component, { tuning: CRASH });
        this.log.push(`for one run, a flag that crashes ${component}`);
      }
      datacenter.wait(random.pick([0, 10]));
      await this.#apply(this.#trouble.during());
      this.#scenario.site = { ...this.#scenario.site, components };
    } while (random.oneIn(4));

    const staysDead = random.oneIn(3);
    for (const { label } of datacenter.machines) {
      datacenter.tamper(label, { cutFromPeers: false, cutFromOperator: false });
      if (!staysDead) datacenter.powerOn(label);
    }
    this.log.push(`faults stop${staysDead ? ', and what is off stays off' : ''}`);
    datacenter.wait(10);
    let result = await this.#apply({});
    if (datacenter.etcd.alarms.includes('NOSPACE') && result.status !== 'refused') {
      this.log.push(`etcd defrag: ${(await this.#scenario.defragment({ allow: REMOVALS })).status}`);
      result = await this.#apply({});
    }
    return this.#judge(result);
  }

  /** An empty plan means a healthy cluster, by `status` and by the model's own account. */
  async #checkEmptyPlan(): Promise<void> {
    const { steps, refusals, unreachable } = await this.#scenario.plan();
    if (steps.length + refusals.length + unreachable.length > 0) return;
    const wrong = [...(await this.#scenario.status()).problems, ...differences(this.#scenario)];
    if (wrong.length > 0) throw new Error(`the plan is empty, but: ${wrong.join('; ')}`);
  }

  #judge({ status, outcome, refusals, calls, error, shown }: Result): string {
    const { datacenter, site } = this.#scenario;
    if (status === 'incomplete' && !site.hosts.some(({ name }) => answers(datacenter.machine(name))))
      return 'no answer';
    if (lacksQuorumAsWarned(datacenter, { error, shown })) return 'no quorum, as warned';
    // An alarm rightly stays while a member cannot be compared with another, and then the run says so.
    const isStuck =
      datacenter.etcd.voters.length === 1 || datacenter.etcd.connected.size < datacenter.etcd.voters.length;
    if (
      datacenter.etcd.alarms.includes('CORRUPT') &&
      isStuck &&
      (status === 'incomplete' || error?.message.includes('corrupt'))
    )
      return 'alarm stays';
    if (status === 'refused') {
      const untrue = outcome?.plan.refusals.find((refusal) => !isTrue(refusal, this.#scenario));
      if (untrue) throw new Error(`refused for no true reason: ${untrue.message}`);
      // Only with a quorum back can the members be known.
      if (calls.some((call) => / etcd (add|promote|remove)/.test(call)))
        throw new Error('refused after changing members');
      return `refused: ${refusals[0]}`;
    }
    if (status === 'incomplete' && site.hosts.every(({ name }) => answers(datacenter.machine(name))))
      throw new Error(`the cluster stays degraded: ${outcome?.plan.problems?.join('; ')}`);
    if (status !== 'done' && status !== 'incomplete') throw new Error('the last run did not finish');
    const wrong = differences(this.#scenario);
    if (wrong.length > 0) throw new Error(`the run ended as ${status}, but: ${wrong.join('; ')}`);
    return status;
  }

  async #apply(options: RunOptions): Promise<Result> {
    const { datacenter, site } = this.#scenario;
    // With no trace on any listed host or on the laptop, nobody could know of the cluster.
    const listed = site.hosts.map(({ name }) => datacenter.machine(name));
    if (!listed.some((machine) => machine.record && answers(machine))) datacenter.localState = this.#laptop;
    const result = await this.#scenario.apply({ allow: REMOVALS, ...options });
    const reason = result.error?.message ?? result.outcome?.plan.refusals[0]?.message ?? '';
    this.log.push(`apply: ${result.ran.join(' ')}\n    => ${result.status} ${reason}`);
    return result;
  }
}

/** Returns how the history ended. A failure carries the seed and all that happened. */
export async function runHistory(seed: number): Promise<string> {
  const random = new Random(seed);
  const history = new History(random, await Scenario.installed(random.pick(STARTS)));
  try {
    return await (random.oneIn(5) ? history.calm() : history.stormy());
  } catch (error) {
    const message = `seed ${seed}: ${(error as Error).message}\n  ${history.log.join('\n  ')}`;
    throw new Error(message, { cause: error });
  }
}

/** Counts the endings of a range of seeds. */
export async function runHistories(first: number, amount: number, run = runHistory): Promise<Record<string, number>> {
  const endings: Record<string, number> = {};
  for (let seed = first; seed < first + amount; seed++) {
    const ending = await run(seed);
    endings[ending] = (endings[ending] ?? 0) + 1;
  }
  return endings;
}
