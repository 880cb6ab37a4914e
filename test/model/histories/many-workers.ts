import { Datacenter } from '../datacenter.ts';
import { blankMachine } from '../machine.ts';
import { type Pins, Scenario } from '../scenario.ts';
import { hostOf, siteOf } from '../sites.ts';

export const workerNames = (count: number) => Array.from({ length: count }, (_, index) => `w${index + 1}`);

/** Three control-plane hosts and so many workers, all blank. */
export function withWorkers(count: number, versions?: Pins): Scenario {
  const workers = workerNames(count).map((name, index) =>
    hostOf(name, 'w', `172.16.${Math.floor(index / 250)}.${1 + (index % 250)}`),
  );
  const small = siteOf([...['cp1', 'cp2', 'cp3'].map((name) => hostOf(name, 'ce')), ...workers]);
  const datacenter = new Datacenter();
  datacenter.delaysKubelets = count > 100;
  datacenter.machines = small.hosts.map(({ name, ip }) => blankMachine(name, ip, `id-${name}`));
  return new Scenario(datacenter, { ...small, network: { ...small.network, pods: '10.0.0.0/11' } }).pin(versions);
}

export async function installedWithWorkers(count: number, versions?: Pins): Promise<Scenario> {
  const scenario = withWorkers(count, versions);
  const { status, error } = await scenario.apply();
  if (status !== 'done') throw new Error(`the install ended as ${status}`, { cause: error });
  scenario.datacenter.wait(60);
  return scenario;
}
