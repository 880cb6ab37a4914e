import { Observer } from '../../src/observe/observer.ts';
import { planApplyRound } from '../../src/plan/apply.ts';
import { forecast, type Plan } from '../../src/plan/forecast.ts';
import { planResetRound } from '../../src/plan/reset.ts';
import { UNFOUNDED } from '../../src/plan/situation.ts';
import { type Status, statusOf } from '../../src/plan/status.ts';
import { GarboardError } from '../../src/errors.ts';
import { RELEASE } from '../../src/release.ts';
import type { RunEvent } from '../../src/run/events.ts';
import type { Approve, Outcome } from '../../src/run/loop.ts';
import { execute } from '../../src/run/run.ts';
import type { Site } from '../../src/site/site.ts';
import { Datacenter } from './datacenter.ts';
import { KILLED, type Saboteur, Session } from './session.ts';
import { hostOf, type Layout, siteOf } from './sites.ts';

export const REMOVALS = ['remove-host', 'remove-role'];

export interface RunOptions {
  allow?: string[];
  limit?: string[];
  approve?: Approve;
  saboteur?: Saboteur;
  slowHost?: string;
  onEvent?: (event: RunEvent, session: Session) => void;
}

export interface Result {
  status: Outcome['status'] | 'failed' | 'killed';
  outcome?: Outcome;
  error?: GarboardError;
  refusals: string[];
  /** Each plan that the operator was asked to approve. */
  shown: Plan[];
  /** The ids of the steps that succeeded. */
  ran: string[];
  calls: string[];
  apiOutages: string[];
}

const installed = new Map<string, Promise<Scenario>>();

/** A datacenter and a site file, with the commands that an operator has. A broken invariant or a bug is thrown. */
export class Scenario {
  datacenter: Datacenter;
  site: Site;

  constructor(datacenter: Datacenter, site: Site) {
    this.datacenter = datacenter;
    this.site = site;
    for (const { name, ip } of site.hosts) if (!datacenter.at(ip)) datacenter.machine(name);
  }

  static blank(layout: Layout): Scenario {
    return new Scenario(new Datacenter(), siteOf(Object.entries(layout).map(([name, roles]) => hostOf(name, roles))));
  }

  static async installed(layout: Layout): Promise<Scenario> {
    const install = async () => {
      const scenario = Scenario.blank(layout);
      const { status, error } = await scenario.apply();
      if (status !== 'done') throw new Error(`the install ended as ${status}`, { cause: error });
      scenario.datacenter.wait(60);
      return scenario;
    };
    const key = JSON.stringify(layout);
    const original = installed.get(key) ?? install();
    installed.set(key, original);
    return (await original).clone();
  }

  clone(): Scenario {
    return new Scenario(this.datacenter.clone(), this.site);
  }

  /** Adds hosts or sets their roles. No roles takes a host out of the file. */
  edit(changes: Layout): this {
    const kept = this.site.hosts.filter(({ name }) => !(name in changes));
    const changed = Object.entries(changes)
      .filter(([, roles]) => roles)
      .map(([name, roles]) => hostOf(name, roles, this.datacenter.machine(name).ip));
    this.site = { ...this.site, hosts: [...kept, ...changed].sort((a, b) => (a.name < b.name ? -1 : 1)) };
    return this;
  }

  /** Gives a host another address, on the machine and in the file. */
  move(name: string, ip: string): void {
    this.datacenter.moveTo(name, ip);
    this.site = { ...this.site, hosts: this.site.hosts.map((host) => (host.name === name ? { ...host, ip } : host)) };
  }

  async plan({ allow = [], limit }: RunOptions = {}): Promise<Plan> {
    const request = { site: this.site, allow, limit, release: RELEASE, fresh: UNFOUNDED };
    return forecast(planApplyRound, request, await this.#observe());
  }

  async status(): Promise<Status> {
    return statusOf({ site: this.site, allow: [], release: RELEASE, fresh: UNFOUNDED }, await this.#observe());
  }

  apply(options: RunOptions = {}): Promise<Result> {
    return this.#run('apply', options);
  }

  reset(options: RunOptions = { allow: ['destroy-cluster'] }): Promise<Result> {
    return this.#run('reset', options);
  }

  #observe() {
    return new Observer(new Session(this.datacenter, 'reader'), this.site).observe();
  }

  async #run(command: 'apply' | 'reset', options: RunOptions): Promise<Result> {
    const { allow = [], limit, approve = () => true, saboteur, slowHost, onEvent } = options;
    const runId = `run-${this.datacenter.newId()}`;
    const builds = command === 'apply';
    const session = Object.assign(new Session(this.datacenter, runId, { site: this.site, destroys: !builds }), {
      saboteur,
      slowHost,
    });
    const { calls, invariants } = session;
    const result: Result = {
      status: 'killed',
      refusals: [],
      shown: [],
      ran: [],
      calls,
      apiOutages: invariants.apiOutages,
    };
    try {
      const outcome = await execute(session, {
        site: this.site,
        allow,
        limit,
        planner: builds ? planApplyRound : planResetRound,
        builds,
        holder: { runId, operator: 'ops@laptop', command, since: new Date(session.now()).toISOString() },
        approve: (plan) => result.shown.push(plan) > 0 && approve(plan),
        onEvent(event) {
          if (event.type === 'step-done') result.ran.push(event.step.id);
          if (!session.killed) onEvent?.(event, session);
        },
      });
      Object.assign(result, {
        status: outcome.status,
        outcome,
        refusals: outcome.plan.refusals.map(({ code }) => code),
      });
    } catch (error) {
      if (error instanceof GarboardError) Object.assign(result, { status: 'failed', error });
      else if (error !== KILLED) throw error;
    }
    if (invariants.violation) throw invariants.violation;
    return session.killed ? { ...result, status: 'killed' } : result;
  }
}
