import type { ComponentName } from '../../../src/schema/site.ts';
import type { Scenario } from '../scenario.ts';
import { describeHosts, ipOf, type Layout, withArgs } from '../sites.ts';
import type { Random } from './random.ts';

export const POOL = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
export const COMPONENTS: ComponentName[] = ['etcd', 'etcd', 'apiServer', 'kubelet'];
const ROLE_SETS = ['ce', 'ce', 'cew', 'c', 'e', 'w', 'ew'];

const holding = (layout: Layout, letter: string): string[] => POOL.filter((name) => layout[name]?.includes(letter));
const isValid = (layout: Layout): boolean =>
  holding(layout, 'c').length > 0 && [1, 3, 5].includes(holding(layout, 'e').length);

type Edit = (layout: Layout, random: Random) => Layout;

const spares = (layout: Layout): string[] => POOL.filter((name) => !layout[name]);
const listed = (layout: Layout): string[] => POOL.filter((name) => layout[name]);
const some = (names: string[], amount: number, random: Random): string[] =>
  Array.from({ length: Math.min(amount, names.length) }, () => names.splice(random.below(names.length), 1)[0]);
const giving = (names: string[], roles: (name: string) => string): Layout =>
  Object.fromEntries(names.map((name) => [name, roles(name)]));

const EDITS: Record<string, Edit> = {
  add: (layout, random) => giving(some(spares(layout), 1 + random.below(2), random), () => random.pick(ROLE_SETS)),
  grow: (layout, random) => giving(some(spares(layout), 2, random), () => 'ce'),
  remove: (layout, random) => giving(some(listed(layout), 1 + random.below(2), random), () => ''),
  swap(layout, random) {
    const old = random.pick(listed(layout));
    return { [old]: '', ...giving(some(spares(layout), 1, random), () => layout[old]) };
  },
  'change roles': (layout, random) =>
    giving(some(listed(layout), 1 + random.below(2), random), () => random.pick(ROLE_SETS)),
  'move etcd off': (layout, random) => ({
    ...giving(holding(layout, 'e'), (name) => layout[name].replace('e', '')),
    ...giving(some(spares(layout), random.pick([1, 3]), random), () => 'e'),
  }),
  'move etcd back': (layout) => ({
    ...giving(holding(layout, 'e'), (name) => layout[name].replace('e', '')),
    ...giving(holding(layout, 'c'), (name) => `${layout[name].replace('e', '')}e`),
  }),
};

/** Makes one valid edit of the site file, and says which. */
export function randomEdit(scenario: Scenario, random: Random): string {
  const { site } = scenario;
  if (random.oneIn(6)) {
    const component = random.pick(COMPONENTS);
    const value = site.components[component].args.tuning === 'a' ? 'b' : 'a';
    scenario.site = withArgs(site, component, { tuning: value });
    return `set ${component} --tuning=${value}`;
  }
  if (random.oneIn(12)) {
    const { name, ip } = random.pick(site.hosts);
    scenario.move(name, ip === ipOf(name) ? ip.replace('.4', '.14') : ipOf(name));
    return `change the address of ${name}`;
  }
  const layout = Object.fromEntries(site.hosts.map(({ name, roles }) => [name, roles.map((role) => role[0]).join('')]));
  for (;;) {
    const [kind, edit] = random.pick(Object.entries(EDITS));
    const changes = edit(layout, random);
    if (Object.keys(changes).length > 0 && isValid({ ...layout, ...changes }))
      return `${kind}: ${describeHosts(scenario.edit(changes).site)}`;
  }
}
