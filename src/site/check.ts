import { COMPONENTS, type Versions } from '../versions/components.ts';
import { versionProblems } from '../versions/minors.ts';
import { repeatedAddressProblems, roleProblems } from './check-hosts.ts';
import { networkProblems } from './check-network.ts';
import { draftHosts, isSet, validAt } from './draft.ts';
import { Complaint } from './field.ts';
import type { Problem } from './problems.ts';
import { siteSchema } from './schema.ts';
import { problemIn, type Tree } from './tree.ts';

/** The rules that span several values. They judge whatever is readable, so a bad value elsewhere hides nothing. */
export function crossFieldProblems(root: Tree): Problem[] {
  const hosts = draftHosts(root);
  return [
    ...pinProblems(root),
    ...mirrorProblems(root),
    ...roleProblems(root, hosts),
    ...repeatedAddressProblems(root, hosts),
    ...networkProblems(root, hosts),
  ];
}

function pinProblems(root: Tree): Problem[] {
  const pins: Partial<Versions> = {};
  for (const component of COMPONENTS) {
    pins[component] = validAt(root, ['versions', component], siteSchema.shape.versions.shape[component]);
  }
  if (!pins.kubernetes) return [];
  return versionProblems({ ...pins, kubernetes: pins.kubernetes }).map((problem) =>
    problemIn(root, ['versions', problem.component], problem),
  );
}

function mirrorProblems(root: Tree): Problem[] {
  const source = validAt(root, ['artifacts', 'source'], siteSchema.shape.artifacts.unwrap().shape.source);
  if (source !== 'packages') return [];
  const complaint = new Complaint(
    'a mirror does nothing when artifacts.source is packages',
    'Remove it, or set artifacts.source to upstream.',
  );
  return ['mirror', 'imageMirror']
    .filter((key) => isSet(root, ['artifacts', key]))
    .map((key) => problemIn(root, ['artifacts', key], complaint));
}
