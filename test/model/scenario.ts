import { Readable } from 'node:stream';
import type { Backup } from '../../src/backup/opened.ts';
import type { Rotation } from '../../src/cluster/key-changes.ts';
import { findCauses } from '../../src/diagnose/causes.ts';
import type { Cause } from '../../src/diagnose/evidence.ts';
import { GarboardError } from '../../src/errors/error.ts';
import { chartGate } from '../../src/observe/chart-gate.ts';
import { Observer } from '../../src/observe/observer.ts';
import { withPods } from '../../src/observe/pods.ts';
import { planApply, planApplyRound } from '../../src/plan/commands/apply.ts';
import type { Maintenance } from '../../src/plan/commands/maintain.ts';
import { NOT_BOOTSTRAPPED } from '../../src/plan/core/context.ts';
import type { Plan } from '../../src/plan/forecast.ts';
import { type Status, statusOf } from '../../src/plan/health/status.ts';
import { keepingInstalled } from '../../src/plan/phases.ts';
import type { RunEvent } from '../../src/run/events.ts';
import {
  applyJob,
  defragJob,
  finishAdoptionJob,
  imageLoadJob,
  type Job,
  maintenanceJob,
  recoveryJob,
  resetJob,
  restoreJob,
  rotationJob,
  scriptJoinJob,
  undoAdoptionJob,
} from '../../src/run/jobs.ts';
import type { Approve, Outcome } from '../../src/run/loop.ts';
import { execute } from '../../src/run/run.ts';
import type { Site } from '../../src/schema/site.ts';
import { RELEASE } from '../../src/util/release.ts';
import { takeBackup } from './backups.ts';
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
  joiner?: string;
  /** As with `--from`. */
  keepsInstalled?: boolean;
  /** For `recover`. */
  members?: string[];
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
  inspections: string[];
  apiOutages: string[];
}

export type Pins = Partial<Site['versions']>;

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

  static async installed(layout: Layout, versions?: Pins): Promise<Scenario> {
    const install = async () => {
      const scenario = Scenario.blank(layout).pin(versions);
      const { status, error } = await scenario.apply();
      if (status !== 'done') throw new Error(`the install ended as ${status}`, { cause: error });
      scenario.datacenter.wait(60);
      return scenario;
    };
    const key = JSON.stringify([layout, versions]);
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

  pin(versions?: Pins): this {
    this.site = { ...this.site, versions: { ...this.site.versions, ...versions } };
    return this;
  }

  /** Gives a host another address, on the machine and in the file. */
  move(name: string, ip: string): void {
    this.datacenter.moveTo(name, ip);
    this.site = { ...this.site, hosts: this.site.hosts.map((host) => (host.name === name ? { ...host, ip } : host)) };
  }

  async plan({ allow = [], limit }: RunOptions = {}): Promise<Plan> {
    const request = { site: this.site, allow, limit, release: RELEASE, fresh: NOT_BOOTSTRAPPED };
    const options = { withCharts: true, mayFetch: chartGate(planApplyRound, request) };
    const observer = new Observer(new Session(this.datacenter, 'reader'), this.site, options);
    const observed = await observer.observe();
    return withPods(observer, observed, () => planApply(request, observed));
  }

  async status(): Promise<Status> {
    return statusOf(
      { site: this.site, allow: [], release: RELEASE, fresh: NOT_BOOTSTRAPPED },
      await this.#observer().observe(),
    );
  }

  apply(options: RunOptions = {}): Promise<Result> {
    return this.#run('apply', applyJob, options);
  }

  reset(options: RunOptions = { allow: ['destroy-cluster'] }): Promise<Result> {
    return this.#run('reset', resetJob, options);
  }

  undoAdoption(options: RunOptions = {}): Promise<Result> {
    return this.#run('adopt --undo', undoAdoptionJob, options);
  }

  finishAdoption(options: RunOptions = {}): Promise<Result> {
    return this.#run('adopt --finish', finishAdoptionJob(), options);
  }

  rotate(what: Rotation, options: RunOptions = {}): Promise<Result> {
    return this.#run('rotate', rotationJob(what), options);
  }

  backup(host = 'cp1'): Backup {
    return takeBackup(this.datacenter, this.datacenter.machine(host))[0];
  }

  restore(backup: Backup, options: RunOptions = {}): Promise<Result> {
    return this.#run('restore', restoreJob(backup), options);
  }

  recover(options: RunOptions = {}): Promise<Result> {
    return this.#run('recover', recoveryJob(options.members), options);
  }

  maintain(work: Maintenance, options: RunOptions = {}): Promise<Result> {
    return this.#run('maintain', maintenanceJob(work), options);
  }

  defragment(options: RunOptions = {}): Promise<Result> {
    return this.#run('etcd defrag', defragJob, options);
  }

  loadImages(options: RunOptions = {}): Promise<Result> {
    const archive = { size: 0, sha256: '0', read: () => Readable.from([]) };
    return this.#run('image load', imageLoadJob('app.tar', archive), options);
  }

  /** What the join service does when a host runs its script. */
  join(name: string, options: RunOptions = {}): Promise<Result> {
    return this.#run('serve', scriptJoinJob(name), { ...options, joiner: name });
  }

  /** What `diagnose` makes of all but the logs, which the model lacks. */
  async causes(): Promise<Cause[]> {
    return findCauses({ observed: await this.#observer().observe(), gathered: {}, history: [] });
  }

  #observer() {
    return new Observer(new Session(this.datacenter, 'reader'), this.site);
  }

  async #run(command: string, job: Job, options: RunOptions): Promise<Result> {
    const { allow = [], limit, approve = () => true, saboteur, slowHost, joiner, onEvent } = options;
    const runId = `run-${this.datacenter.newId()}`;
    const replaces = command === 'restore' || command === 'recover';
    const intent = { site: this.site, allow, destroys: job === resetJob, replaces, maintains: command === 'maintain' };
    const session = Object.assign(new Session(this.datacenter, runId, intent), {
      saboteur,
      slowHost,
      joiner,
    });
    const { calls, inspections, invariants } = session;
    const result: Result = {
      status: 'killed',
      refusals: [],
      shown: [],
      ran: [],
      calls,
      inspections,
      apiOutages: invariants.apiOutages,
    };
    try {
      const outcome = await execute(session, {
        site: this.site,
        allow,
        limit,
        ...job,
        planner: options.keepsInstalled ? keepingInstalled(job.planner) : job.planner,
        holder: { runId, operator: 'ops@laptop', command, since: new Date(session.now()).toISOString() },
        approve: (plan) => result.shown.push(plan) > 0 && approve(plan),
        onEvent(event) {
          if (event.type === 'step-done') result.ran.push(event.step.id);
          if (!session.killed) onEvent?.(event, session);
        },
      });
      if (replaces && outcome.plan.steps.length + outcome.plan.refusals.length === 0) invariants.atEnd();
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
