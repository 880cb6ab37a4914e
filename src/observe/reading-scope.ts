import type { Observed } from '../cluster/observed.ts';
import type { ClusterRecord } from '../cluster/record.ts';
import type { Round, Step } from '../plan/core/step.ts';
import type { PlannedStep } from '../plan/forecast.ts';
import { same } from '../util/compare.ts';

// Which workers a round must read anew. The other hosts, etcd and the API are read in every round.

const recordsIn = (steps: Step[]): ClusterRecord[] =>
  steps.flatMap(({ action }) => (action.kind === 'write-record' && action.record.cluster) || []);

/** The hosts that a round works on, or takes out of service. */
export function hostsOf(steps: Step[], before: ClusterRecord | undefined): string[] {
  const wasHeld = new Set(before?.held);
  const held = recordsIn(steps)[0]?.held?.filter((name) => !wasHeld.has(name)) ?? [];
  return [...steps.flatMap(({ host }) => host ?? []), ...held];
}

/** Those of each round after the first. */
export function laterRoundsOf(steps: PlannedStep[], { cluster }: Observed): string[][] {
  const rounds: Step[][] = [];
  for (const step of steps) (rounds[step.round - 1] ??= []).push(step);
  let record = cluster?.record;
  return rounds
    .map((round) => {
      const hosts = hostsOf(round, record);
      record = recordsIn(round)[0] ?? record;
      return hosts;
    })
    .slice(1);
}

/** The API is what tells of a worker that has failed while the run was busy with others. */
export const notReadyIn = ({ api }: Observed): string[] =>
  Object.entries(api?.nodes ?? {}).flatMap(([name, { ready }]) => (ready ? [] : name));

/** The hosts whose own reports have a problem that may pass by itself. */
export const unsettledIn = ({ hosts }: Observed): string[] =>
  Object.entries(hosts).flatMap(([name, { network, resolvesNames, credentials = {} }]) => {
    const faults = Object.keys({ ...network?.faults, ...network?.peers });
    const isRefused = Object.values(credentials).some((verdict) => verdict !== 'accepted');
    return faults.length > 0 || isRefused || resolvesNames === false ? name : [];
  });

/** A verdict, a refusal and the next phase of an upgrade, a rotation or a restore each say something about every host. */
export function restsOnAllHosts({ steps, refusals }: Round, { cluster }: Observed): boolean {
  const phaseOf = (record: ClusterRecord | undefined): object => ({
    ...record,
    serial: 0,
    hosts: [],
    held: [],
    maintenance: undefined,
    lastRun: undefined,
  });
  const changesPhase = recordsIn(steps).some((record) => !same(phaseOf(record), phaseOf(cluster?.record)));
  return steps.length === 0 || refusals.length > 0 || changesPhase;
}
