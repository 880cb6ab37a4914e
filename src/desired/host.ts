import { COMPONENTS_DURING_ADOPTION } from '../components/index.ts';
import type { Component, Unit } from '../render/component.ts';
import type {
  ClusterSpec,
  DesiredFile,
  DesiredHost,
  DesiredUnit,
  HostSpec,
  Part,
  UnitPart,
} from '../render/desired.ts';
import { addonImageRef, artifact, artifactFile, recipeOf } from '../render/files.ts';
import { renderHostSettings } from '../render/host-settings.ts';
import { isShipped, withShippedFiles } from '../render/shipped-files.ts';
import { unitPath } from '../render/unit-file.ts';
import { isControlPlane, isNode } from '../schema/roles.ts';
import { sameItems } from '../util/compare.ts';
import { compact } from '../util/lists.ts';
import { IMAGE_FILE, imageName } from '../versions/software.ts';
import { componentsOn } from './units.ts';

/** The keys in which hosts differ that are otherwise alike. */
export const IDENTITY_KEYS = ['name', 'ip', 'secondaryIp', 'externalIp', 'ssh'] as const;

/** What components have rendered for one cluster and hosts that are alike. `own`: it depends on which host it is. */
export type SharedParts = Map<Component, { neighbours: Component[]; part: UnitPart | undefined } | 'own'>;

/** Every file, unit and image of one host. */
export function renderHost(cluster: ClusterSpec, host: HostSpec, shared?: SharedParts): DesiredHost {
  const components = componentsOn(cluster, host).filter(
    (component) => !cluster.isAdopting || COMPONENTS_DURING_ADOPTION.includes(component),
  );
  const rendered = compact(
    components.map((component) => {
      if (shared && !shared.has(component)) {
        const { result: part, isRead } = watchingIdentity(host, (each) => partOf(component, cluster, each, components));
        shared.set(component, isRead ? 'own' : { neighbours: components, part });
      }
      const known = shared?.get(component) ?? 'own';
      return known !== 'own' && sameItems(known.neighbours, components)
        ? known.part
        : partOf(component, cluster, host, components);
    }),
  );
  const parts = withShippedFiles(cluster, host, rendered);
  const images = components
    .flatMap(({ images = [] }) => images)
    .map((component) => ({
      name: imageName(component, cluster.versions[component]),
      file: artifact(cluster, host, component, IMAGE_FILE),
    }));
  for (const name of isNode(host) ? (cluster.addonImages ?? []) : [])
    images.push({ name, file: artifactFile(addonImageRef(name, host.arch), false) });
  const own = renderHostSettings(cluster, host);
  const files = new Map<string, DesiredFile>();
  const lists = [
    own?.files,
    ...parts.flatMap(({ inputs, extras }) => [inputs, extras]),
    images.map(({ file }) => file),
  ];
  for (const list of lists) for (const file of list ?? []) files.set(file.path, file);
  const readers = new Map<string, number>();
  for (const { inputs } of parts) for (const { path } of inputs) readers.set(path, (readers.get(path) ?? 0) + 1);
  return {
    files,
    units: parts.flatMap((part) => unitOf(part, readers)),
    images: images.map(({ name, file }) => ({ name, archive: file.path })),
    settings: own?.applied,
  };
}

function partOf(
  { files, unit }: Component,
  cluster: ClusterSpec,
  host: HostSpec,
  neighbours: Component[],
): UnitPart | undefined {
  const part = files?.(cluster, host, neighbours);
  if (part && unit) requireStartable(unit, part, host);
  return part && { unit: unit?.name, ...part };
}

/** Rendering is pure, so what it makes without a look at a host's identity is right for every host that is alike. */
function watchingIdentity<Result>(
  host: HostSpec,
  use: (host: HostSpec) => Result,
): { result: Result; isRead: boolean } {
  let isRead = false;
  const get = (target: HostSpec, key: string | symbol): unknown => {
    isRead ||= IDENTITY_KEYS.some((each) => each === key);
    return Reflect.get(target, key);
  };
  const result = use(new Proxy(host, { get }));
  return { result, isRead };
}

/** A declaration from which no step would start the unit is a bug, and must not pass for a converged host. */
function requireStartable({ name, rollout }: Unit, { inputs }: Part, host: HostSpec): void {
  if (!inputs.some(({ path }) => path === unitPath(name)))
    throw new Error(`the unit file of ${name} is not among its inputs`);
  if ((rollout === 'node' && !isNode(host)) || (rollout === 'controller' && !isControlPlane(host)))
    throw new Error(`${name} runs on ${host.name}, which its rollout ${rollout} does not reach`);
}

function unitOf(part: UnitPart, readers: Map<string, number>): DesiredUnit[] {
  if (!part.unit) return [];
  // Each reader of a shipped file writes it at its own restart, so that whichever fails on it rolls it back.
  const own = part.inputs.filter(
    ({ path, content }) =>
      (readers.get(path) === 1 || isShipped(path)) && content.kind !== 'artifact' && content.kind !== 'cluster-key',
  );
  const unit = {
    name: part.unit,
    inputs: part.inputs.map(({ path }) => path),
    ownInputs: own.map(({ path }) => path),
    reloads: part.reloads ?? [],
    digest: recipeOf(part.inputs.map(({ recipe }) => recipe).join()),
  };
  return [unit];
}
