import { COMPONENTS_DURING_ADOPTION } from '../components/index.ts';
import type { Unit } from '../render/component.ts';
import type { ClusterSpec, DesiredHost, DesiredUnit, HostSpec, Part, UnitPart } from '../render/desired.ts';
import { addonImageRef, artifact, artifactFile, recipeOf } from '../render/files.ts';
import { renderHostSettings } from '../render/host-settings.ts';
import { isShipped, withShippedFiles } from '../render/shipped-files.ts';
import { unitPath } from '../render/unit-file.ts';
import { isControlPlane, isNode } from '../schema/roles.ts';
import { IMAGE_FILE, imageName } from '../versions/software.ts';
import { componentsOn } from './units.ts';

/** Every file, unit and image of one host. */
export function renderHost(cluster: ClusterSpec, host: HostSpec): DesiredHost {
  const components = componentsOn(cluster, host).filter(
    (component) => !cluster.isAdopting || COMPONENTS_DURING_ADOPTION.includes(component),
  );
  const rendered = components.flatMap(({ files, unit }): UnitPart[] => {
    const part = files?.(cluster, host, components);
    if (part && unit) requireStartable(unit, part, host);
    return part ? [{ unit: unit?.name, ...part }] : [];
  });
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
  const files = [
    ...(own?.files ?? []),
    ...parts.flatMap(({ inputs, extras = [] }) => [...inputs, ...extras]),
    ...images.map(({ file }) => file),
  ];
  const readers = new Map<string, number>();
  for (const { inputs } of parts) for (const { path } of inputs) readers.set(path, (readers.get(path) ?? 0) + 1);
  return {
    files: new Map(files.map((file) => [file.path, file])),
    units: parts.flatMap((part) => unitOf(part, readers)),
    images: images.map(({ name, file }) => ({ name, archive: file.path })),
    settings: own?.applied,
  };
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
