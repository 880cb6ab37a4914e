import { digestOf } from '../cluster/digest.ts';
import type { ClusterRecord } from '../cluster/record.ts';
import { isBalancer, isControlPlane, isCore, poolRoleOf } from '../cluster/roles.ts';
import { CONTROL_PLANE_UNITS, type UnitName } from '../cluster/units.ts';
import { checkSettled } from './cluster-checks.ts';
import type { Planner } from './forecast.ts';
import { planRound } from './ladder.ts';
import { votersOf } from './members.ts';
import { batchSizeOf } from './node-roll.ts';
import { drainDraft, stopDraft, unitsInService } from './out-of-service.ts';
import { whyNot } from './preconditions.ts';
import { planRecords } from './records.ts';
import type { RoundBuilder, StepDraft, StepId } from './round-builder.ts';
import type { LiveHost, Situation } from './situation.ts';
import type { Stage } from './stage.ts';
import type { Precondition, Refusal } from './step.ts';
import { checkCopiesElsewhere, healWaitDrafts } from './storage/absence.ts';
import { handOverDraft } from './units.ts';
import { addressMoveDrafts, checkAddressHeir } from './virtual-address.ts';

export interface Maintenance {
  hosts: string[];
  /** Run as root, by bash, on each host while it is out. */
  command?: string;
  reboot?: boolean;
  /** Leaves the hosts out afterwards. */
  hold?: boolean;
  /** Brings back hosts that are held, and does nothing else. */
  release?: boolean;
}

/**
 * A host is held in the record while it is out, so a run that is killed or fails leaves it to no other command. The
 * ladder sees only the hosts that have had their turn, and brings them back.
 */
export function maintenancePlanner(work: Maintenance): Planner {
  const { hosts, command, reboot = false, hold = false } = work;
  const job = digestOf(JSON.stringify([hosts.toSorted(), command, reboot, hold])).slice(0, 16);
  return (request, observed) => {
    const record = observed.cluster?.record;
    const isBegun = record?.maintenance?.job === job;
    const isOver = work.release || record?.lastRun === request.runId;
    const pending = isOver ? [] : isBegun ? (record.maintenance?.pending ?? []) : hosts;
    const turn = { work, job, pending };
    return planRound({ ...request, limit: hosts.filter((name) => !pending.includes(name)) }, observed, {
      holds: hold,
      check: (situation) => [...checkNames(situation, work), ...(work.release ? [] : checkSettled(situation))],
      first(situation, stage, round) {
        if (work.release) planRelease(situation, stage, round, hosts);
        else if (isBegun) planWork(situation, stage, round, turn);
        else if (!isOver) planNextBatch(situation, stage, round, turn);
      },
      last: (situation, stage, round) => (isBegun ? planNextBatch(situation, stage, round, turn) : undefined),
    });
  };
}

interface Turn {
  work: Maintenance;
  job: string;
  pending: string[];
}

function checkNames({ site, record, observed }: Situation, { hosts, command, reboot }: Maintenance): Refusal[] {
  return hosts.flatMap((name): Refusal[] => {
    if (![site.hosts, record?.hosts ?? []].every((list) => list.some((host) => host.name === name))) {
      const fix = 'Check its spelling. A new host joins with garboard apply.';
      return [{ code: 'no-such-host', message: `${name} is not a host of both the site file and the cluster`, fix }];
    }
    if (observed.hosts[name] || (command === undefined && !reboot)) return [];
    const message = `${name} did not answer: ${observed.silent[name]?.reason}`;
    return [
      { code: 'hosts-missing', message, fix: 'Make it reachable. --hold alone also works on a host that is down.' },
    ];
  });
}

const listOrNothing = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

function planRelease(situation: Situation, stage: Stage, round: RoundBuilder, hosts: string[]): void {
  const { held = [], maintenance } = situation.record ?? {};
  const abandonsJob = maintenance?.pending.some((name) => hosts.includes(name));
  if (!abandonsJob && !held.some((name) => hosts.includes(name))) return;
  const change = {
    held: listOrNothing(held.filter((name) => !hosts.includes(name))),
    maintenance: abandonsJob ? undefined : maintenance,
  };
  planRecords(situation, stage, round, { change, summary: `record that ${hosts.join(', ')} may come back` });
}

/** Once `apply` has brought its hosts back, a job that was cut short must not make next month's run skip them. */
export function planForgottenJob(situation: Situation, stage: Stage, round: RoundBuilder): void {
  const { maintenance, held = [] } = situation.record ?? {};
  if (!maintenance || situation.limit || maintenance.pending.some((name) => held.includes(name))) return;
  const summary = 'record that the unfinished maintenance is given up';
  planRecords(situation, stage, round, { change: { maintenance: undefined }, summary });
}

function planNextBatch(situation: Situation, stage: Stage, round: RoundBuilder, { job, pending }: Turn): void {
  const { record, runId } = situation;
  if (pending.length === 0) {
    const change = { maintenance: undefined, lastRun: runId };
    return planRecords(situation, stage, round, { change, summary: 'record the end of the maintenance' });
  }
  const batch = nextBatchOf(situation, pending);
  for (const name of batch)
    round.refusals.push(
      ...checkAbsence(situation, name, round.warnings),
      ...checkAddressHeir(situation, name),
      ...checkCopiesElsewhere(situation, name, round.warnings),
    );
  const held = [...new Set([...(record?.held ?? []), ...batch])].sort();
  const change: Partial<ClusterRecord> = { maintenance: { job, pending }, held };
  planRecords(situation, stage, round, { change, summary: `record that ${batch.join(', ')} is out for maintenance` });
}

/** Workers first, in batches. Then the other hosts one by one: those that are down first, and etcd's leader last. */
function nextBatchOf({ site, members, observed }: Situation, pending: string[]): string[] {
  const hosts = site.hosts.filter(({ name }) => pending.includes(name));
  const workers = hosts.filter((host) => !isCore(host) && !isBalancer(host) && !poolRoleOf(host));
  const rank = ({ name }: { name: string }): number => {
    const member = members.find((each) => each.name === name);
    return member?.healthy ? 1 + Number(member.id === observed.etcd?.leaderId) : 0;
  };
  const batch =
    workers.length > 0
      ? workers.slice(0, batchSizeOf(site, workers))
      : hosts.sort((a, b) => rank(a) - rank(b)).slice(0, 1);
  return batch.map(({ name }) => name);
}

const checksFor = (host: string): Precondition[] => [
  { kind: 'can-stop-member', host },
  { kind: 'can-stop-api-server', host },
];

function checkAbsence({ site, observed, members }: Situation, name: string, warnings: string[]): Refusal[] {
  const isOnly = (hosts: { name: string }[]): boolean => hosts.length === 1 && hosts[0]?.name === name;
  if (isOnly(votersOf(members)) || [isControlPlane, isBalancer].some((has) => isOnly(site.hosts.filter(has))))
    warnings.push(`The API will pause while ${name} is out.`);
  if (!observed.hosts[name])
    warnings.push(
      `${name} did not answer, so nothing on it is stopped or drained. It serves again as soon as it boots.`,
    );
  return checksFor(name).flatMap((check) => {
    const objection = whyNot(check, site, observed);
    const code = check.kind === 'can-stop-member' ? 'quorum' : 'last-api-server';
    const fix = 'First bring back the hosts that are down or held.';
    return objection ? [{ code, message: `${name} cannot be taken out, because ${objection}`, fix }] : [];
  });
}

/** The work on the hosts that are out and have not had it yet. */
function planWork(situation: Situation, stage: Stage, round: RoundBuilder, { work, job, pending }: Turn): void {
  const held = situation.record?.held ?? [];
  const out = pending.filter((name) => held.includes(name));
  if (out.length === 0) return;
  const batch = nextBatchOf(situation, out);
  const after = situation.live
    .filter(({ name }) => batch.includes(name))
    .map((host) => planHost(situation, round, host, work));
  const change = {
    maintenance: { job, pending: pending.filter((name) => !batch.includes(name)) },
    held: listOrNothing(held.filter((name) => work.hold || !batch.includes(name))),
  };
  planRecords(situation, stage, round, { change, summary: `record that ${batch.join(', ')} had its turn`, after });
}

function planHost(situation: Situation, round: RoundBuilder, host: LiveHost, { command, reboot }: Maintenance): StepId {
  const { name, state } = host;
  const voters = votersOf(situation.members);
  const member = voters.find((voter) => voter.name === name);
  const [memberCheck, apiCheck] = checksFor(name);
  const stop = (verb: string, all: UnitName[], check?: Precondition): StepDraft | false => {
    const units = unitsInService(state, all);
    return units.length > 0 && { ...stopDraft(verb, name, units), check };
  };
  return round.addInOrder([
    ...healWaitDrafts(situation, host),
    ...addressMoveDrafts(situation, name),
    drainDraft(situation, host, round),
    member && handOverDraft(situation, voters, member),
    stop('stop-control-plane', CONTROL_PLANE_UNITS, apiCheck),
    stop('stop:etcd', ['etcd'], memberCheck),
    command !== undefined && {
      verb: 'run-command',
      host: name,
      summary: `run: ${command}`,
      action: { kind: 'run-command', command },
    },
    reboot && { verb: 'reboot', host: name, summary: 'reboot, and wait for the host', action: { kind: 'reboot' } },
  ]);
}
