import { isCore, ROLES } from '../../../src/schema/roles.ts';
import { HOUR_MS } from '../../../src/util/time.ts';
import type { Random } from '../histories/random.ts';
import { REMOVALS, type Result, type RunOptions } from '../scenario.ts';
import { withArgs } from '../sites.ts';
import type { Fleet } from './fleet.ts';

const allow = [...REMOVALS, 'restart-pods'];

export interface Command {
  name: string;
  run: (options: RunOptions) => Promise<Result>;
}

export const applyCommand = ({ scenario }: Fleet, name = 'apply'): Command => ({
  name,
  run: (options) => scenario.apply(options),
});

export const rotateCommand = ({ scenario }: Fleet, what: 'ca' | 'certificates'): Command => ({
  name: `rotate ${what}`,
  run: (options) => scenario.rotate(what, options),
});

/** It edits the site file at once, where the command needs that. */
export function anyCommand(fleet: Fleet, random: Random, mayRotateCa: boolean): Command {
  const { scenario } = fleet;
  const names = scenario.site.hosts.map(({ name }) => name);
  const spare = (prefix: string) =>
    [1, 2, 3, 4, 5, 6].map((index) => prefix + index).find((name) => !names.includes(name)) ?? '';
  const changeFlag = (): Command => {
    const component = random.pick(['etcd', 'apiServer', 'kubelet'] as const);
    scenario.site = withArgs(scenario.site, component, { tuning: `${random.below(1000)}` });
    return applyCommand(fleet, 'apply a flag');
  };
  const maintain = (): Command => {
    const work = { hosts: [random.pick(names)], command: 'patch', reboot: random.oneIn(2) };
    return { name: 'maintain', run: (options) => scenario.maintain(work, options) };
  };
  const resize = (): Command => {
    const isThere = names.includes('w6');
    scenario.edit({ w6: isThere ? '' : 'w' });
    return applyCommand(fleet, isThere ? 'remove a worker' : 'add a worker');
  };
  const replace = (): Command => {
    const { name, roles } = random.pick(scenario.site.hosts.filter((host) => host.roles.includes('control-plane')));
    const letters = ROLES.flatMap((role) => (roles.includes(role) ? role[0] : [])).join('');
    scenario.edit({ [name]: '', [spare('cp')]: letters });
    return applyCommand(fleet, 'replace a control-plane host');
  };
  const defragment = (): Command => ({ name: 'etcd defrag', run: (options) => scenario.defragment(options) });
  const rotate = (): Command => rotateCommand(fleet, mayRotateCa && random.oneIn(2) ? 'ca' : 'certificates');
  // A file that lists none of the hosts with the record finds no cluster.
  const mayReplace = scenario.site.hosts.filter(isCore).length > 1;
  return random.pick([changeFlag, maintain, resize, resize, mayReplace ? replace : changeFlag, defragment, rotate])();
}

export interface Mishaps {
  /** Called once the run has begun. */
  meanwhile?: () => Promise<void>;
  /** The run is killed after this many changes. */
  killAfter?: number;
}

/** Runs it beside the daemons. */
export async function carryOut(
  fleet: Fleet,
  { name, run }: Command,
  { meanwhile, killAfter }: Mishaps = {},
): Promise<Result> {
  const { referee, datacenter, scenario } = fleet;
  fleet.note(`${name} starts`);
  fleet.runs++;
  const running = run({
    allow,
    saboteur(call, index) {
      referee.operatorChanges(call);
      return index === killAfter && 'kill-after';
    },
    onEvent: ({ type }) => type === 'lock-waiting' && fleet.count('waits for a daemon'),
  }).finally(() => fleet.runs--);
  running.catch(() => {});
  await meanwhile?.();
  await fleet.pass(HOUR_MS, () => fleet.runs === 0);
  if (fleet.runs > 0) throw new Error(`${name} did not end within an hour`);
  const result = await running;
  const { status, error, outcome } = result;
  fleet.note(`${name} is ${status} ${error?.message ?? outcome?.plan.refusals[0]?.message ?? ''}`);
  fleet.count(`${name}: ${status}`);
  if (/is locked by/.test(error?.message ?? '')) throw new Error(`${name} did not wait for a daemon's lock`);
  const records = datacenter.machines.flatMap(({ record }) => record?.cluster ?? []);
  const { hosts } = records.reduce((latest, each) => (each.serial > latest.serial ? each : latest));
  for (const machine of datacenter.machines) {
    const isListed = [...hosts, ...scenario.site.hosts].some((host) => host.name === machine.label);
    if (!isListed && machine.record && outcome) referee.removed.add(machine);
  }
  return result;
}
