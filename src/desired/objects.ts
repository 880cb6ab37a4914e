import { RECIPE_LABEL } from '../cluster/addons.ts';
import type { KubeObject, ObjectRef } from '../cluster/observed.ts';
import { COMPONENTS, type DnsSpec, renderCoreDns, renderRuntimeClass } from '../components/index.ts';
import type { Component } from '../render/component.ts';
import { recipeOf } from '../render/files.ts';
import { renderNodePolicy } from '../render/node-policy.ts';

/** The objects that garboard keeps in the API, in groups that are applied together. */
export type ObjectGroups = Record<'access' | 'node-policy' | 'dns' | 'runtimes', KubeObject[]>;

export function renderObjects(
  components: readonly Component[],
  nodeNames: string[],
  dns: DnsSpec,
  runtimes: string[] = [],
): ObjectGroups {
  return {
    access: components.flatMap(({ objects = [] }) => objects),
    'node-policy': renderNodePolicy(nodeNames),
    dns: renderCoreDns(dns).map(withRecipe),
    runtimes: runtimes.map(renderRuntimeClass),
  };
}

/** An object that differs although it has the right recipe was edited by hand. */
function withRecipe(object: KubeObject): KubeObject {
  const annotations = { [RECIPE_LABEL]: recipeOf(JSON.stringify(object)) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/** Their names depend on no setting. */
export const OWNED_OBJECTS: ObjectRef[] = Object.values(
  renderObjects(COMPONENTS, [], { version: '', address: '', domain: '', replicas: 0, upstreams: [], tolerations: [] }),
).flat();
