import type { Observed } from '../../cluster/observed.ts';
import { STORAGE } from '../../cluster/paths.ts';
import type { Refusal } from '../../plan/core/step.ts';
import { unlessAllowed } from '../../plan/core/waivers.ts';
import { localVolumesOn } from '../../plan/storage/checks.ts';
import type { BuiltMachine } from './stack.ts';
import type { StackStep } from './steps.ts';

// A host that leaves the cluster keeps its volumes' data. A machine that is deleted does not.

const waiverFor = ({ host }: BuiltMachine): string => `delete-data=${host}`;

/** The host's disk tells. If the host is unreachable, the API and the record still do. */
function dataOn({ host, isUnfinished, isReleased }: BuiltMachine, observed: Observed): string | undefined {
  if (isUnfinished || isReleased) return undefined;
  const claims = localVolumesOn(observed, host).map(({ metadata, spec: { claimRef } }) =>
    claimRef ? `${claimRef.namespace}/${claimRef.name}` : metadata.name,
  );
  const volumes = (observed.cluster?.record?.volumes ?? []).filter(({ hosts }) => hosts.includes(host));
  const kinds = new Set([
    ...(observed.hosts[host]?.storage?.data ?? []),
    ...(claims.length > 0 ? ['local'] : []),
    ...volumes.map(({ type }) => (type === 'nfs' ? 'nfs' : 'glusterfs')),
  ]);
  if (kinds.size === 0) return undefined;
  const names = [...claims, ...volumes.map(({ name }) => name)];
  const folders = [...kinds].map((kind) => `${STORAGE}/${kind}`).join(' and ');
  return `the volume data in ${folders}${names.length > 0 ? ` (${names.join(', ')})` : ''}`;
}

export function dataRefusals(machine: BuiltMachine, observed: Observed, allow: string[]): Refusal[] {
  const data = dataOn(machine, observed);
  if (!data) return [];
  const message = `deleting the machine of ${machine.host} destroys ${data}`;
  return unlessAllowed(waiverFor(machine), allow, message, 'First copy any data that you need from that host.');
}

/** For the step that deletes or replaces the machine. */
export function withDataLoss(step: StackStep, machine: BuiltMachine, observed: Observed): StackStep {
  const data = dataOn(machine, observed);
  return data
    ? { ...step, summary: `${step.summary}, which destroys ${data}`, allow: [...step.allow, waiverFor(machine)] }
    : step;
}

export const backupWarnings = (machines: BuiltMachine[], { hosts }: Observed): string[] =>
  machines
    .filter(({ host }) => hosts[host]?.backup?.lastGood)
    .map(({ host }) => `the scheduled backups on ${host} are deleted with its machine`);
