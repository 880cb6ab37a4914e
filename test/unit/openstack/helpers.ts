import { stringify } from 'yaml';
import { desiredStackOf } from '../../../src/openstack/plan/desired-stack.ts';
import { designOf } from '../../../src/openstack/template/design.ts';
import { loadDesign } from '../../../src/site/load/load.ts';
import { HEAD, write } from '../site/helpers.ts';

export const CORE = { count: 1, roles: ['control-plane', 'etcd'] };

/** A site with the pools `cp` and `w`. The first argument changes `w`, and the second `openstack`. */
export function siteText(workers = {}, settings = {}, rest = {}) {
  const pools = { cp: CORE, w: { count: 2, roles: ['worker'], ...workers } };
  const openstack = { image: 'debian', flavor: 'small', externalNetwork: 'public', pools, ...settings };
  return HEAD + stringify({ openstack, ...rest });
}

export async function design(...changes: Parameters<typeof siteText>) {
  return designOf((await loadDesign(write(siteText(...changes)), {})).site);
}

export async function template(...changes: Parameters<typeof siteText>) {
  return desiredStackOf(await design(...changes), undefined).template;
}
