import { type ObjectChange, RECIPE_LABEL } from '../../cluster/addons.ts';
import { type KubeObject, objectKey } from '../../cluster/observed.ts';
import { toYaml } from '../../render/files.ts';

/** Of what the API has, the part that garboard sets. Items that were added to a list stay in sight. */
function ownPartOf(live: unknown, wanted: unknown): unknown {
  if (Array.isArray(live))
    return Array.isArray(wanted) ? live.map((item, index) => ownPartOf(item, wanted[index])) : live;
  if (!live || !wanted || typeof live !== 'object' || typeof wanted !== 'object') return live;
  const fields = live as Record<string, unknown>;
  return Object.fromEntries(Object.entries(wanted).map(([key, value]) => [key, ownPartOf(fields[key], value)]));
}

const recipeOn = ({ metadata }: KubeObject): unknown =>
  (metadata.annotations as Record<string, string> | undefined)?.[RECIPE_LABEL];

const shown = ({ metadata: { annotations: _recipe, ...metadata }, ...object }: KubeObject): object => ({
  metadata,
  ...object,
});

/** For a group of objects that hold no secret, in the form that an add-on's changes have. */
export function changesIn(
  group: KubeObject[],
  stale: KubeObject[],
  objects: Record<string, KubeObject>,
): ObjectChange[] {
  const wasComplete = group.some((object) => objectKey(object) in objects && !stale.includes(object));
  return stale.map((wanted) => {
    const live = objects[objectKey(wanted)];
    const { name, namespace } = wanted.metadata;
    return {
      object: `${wanted.kind} ${namespace ? `${namespace}/` : ''}${name}`,
      reason: live ? (recipeOn(live) === recipeOn(wanted) ? 'edited' : 'changed') : wasComplete ? 'deleted' : 'new',
      before: live && toYaml(ownPartOf(live, shown(wanted)) as object),
      after: toYaml(shown(wanted)),
    };
  });
}
