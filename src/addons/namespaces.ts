import { KEPT_KINDS } from '../cluster/addons.ts';
import type { KubeObject } from '../cluster/observed.ts';
import type { Addon } from '../desired/addons/addon.ts';
import { ENFORCE_LABEL, privilegedNamespace } from '../desired/addons/workload.ts';
import type { AnyObjects } from '../kube/any-objects.ts';
import { annotationOf } from './objects.ts';
import { hasForeignRelease, RELEASE_NAME, RELEASE_NAMESPACE } from './releases.ts';

/** What was kept when the add-on left its former namespace still names that one, and Helm would refuse to take it. */
export async function adoptKept(api: AnyObjects, { name, namespace }: Addon, objects: KubeObject[]): Promise<void> {
  for (const object of objects.filter(({ kind }) => KEPT_KINDS.includes(kind))) {
    const live = await api.get(object, namespace);
    const former = live && annotationOf(live, RELEASE_NAME) === name && annotationOf(live, RELEASE_NAMESPACE);
    if (former && former !== namespace && !(await hasForeignRelease(api, name, former)))
      await api.patch(object, namespace, { metadata: { annotations: { [RELEASE_NAMESPACE]: namespace } } });
  }
}

/** Takes off the label that `privileged` set, unless someone else has set it too. */
export async function dropPrivilege(api: AnyObjects, namespace: string): Promise<void> {
  const object = privilegedNamespace(namespace);
  const entries = ((await api.get(object, ''))?.metadata.managedFields ?? []) as { manager: string }[];
  const setters = entries.filter((entry) => JSON.stringify(entry).includes(`"f:${ENFORCE_LABEL}"`));
  if (setters.length > 0 && setters.every(({ manager }) => manager === 'garboard'))
    await api.patch(object, '', { metadata: { labels: { [ENFORCE_LABEL]: null } } });
}
