import { KUBEADM_LEFTOVERS, PROXY_LEFTOVERS } from '../../../src/cluster/adoption.ts';
import { IDENTITY_KEY } from '../../../src/cluster/keys.ts';
import { objectKey } from '../../../src/cluster/observed.ts';
import type { UnitName } from '../../../src/cluster/units.ts';
import { same } from '../../../src/util/compare.ts';
import type { Files } from '../key-files.ts';
import { DNS } from '../kubernetes.ts';
import { blankMachine, type Machine, manifestPath, startUnit, unitPath } from '../machine.ts';
import { isInPlace, type Kubeadm, PROXY, proxyNodesOf } from '../predecessors.ts';
import type { Result, Scenario } from '../scenario.ts';
import type { Layout } from '../sites.ts';
import { PATHS } from '../tls.ts';
import { inUse, type Journey } from './journeys.ts';

export const ADOPT = { allow: ['adopt'] };

const MOVED: UnitName[] = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'containerd',
  'kubelet',
];
const DAEMON_SET = {
  updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } },
  template: { spec: { nodeSelector: { 'kubernetes.io/os': 'linux' } } },
};

/** A cluster in use whose components are kubeadm's, with the site file that `adopt` would print. Its Secrets are plain. */
export async function runByKubeadm(layout: Layout): Promise<Scenario> {
  const scenario = await inUse(layout);
  const { datacenter, site } = scenario;
  const { api, machines, clock } = datacenter;
  const { keys } = machines.find((machine) => machine.keys);
  for (const machine of machines) handOver(machine, { ...keys, encryption: [IDENTITY_KEY] }, clock.now);
  const leftovers = [...KUBEADM_LEFTOVERS, ...PROXY_LEFTOVERS].map((ref) => [objectKey(ref), ref]);
  api.objects = { ...Object.fromEntries(leftovers), [DNS]: api.objects[DNS] };
  api.objects[PROXY] = { ...api.objects[PROXY], spec: DAEMON_SET };
  api.secrets = Object.fromEntries(Object.keys(api.secrets).map((path) => [path, IDENTITY_KEY.name]));
  api.hasOwnPodNetwork = true;
  datacenter.localState = [];
  datacenter.wait(60);
  scenario.site = { ...site, network: { ...site.network, driver: 'none' } };
  return scenario;
}

/** The same processes, with the same certificates, but from files that are not garboard's. */
function handOver(machine: Machine, keys: Kubeadm['keys'], now: number): void {
  const units = MOVED.filter((unit) => machine.units[unit]);
  const forms = Object.fromEntries(
    units.map((unit) => [
      unit,
      unit.startsWith('kube-') || (unit === 'etcd' && machine.units.kubelet) ? 'static-pod' : 'unit',
    ]),
  );
  const kept = Object.entries(machine.files).filter(([path]) => /^\/etc\/(kubernetes|containerd)\//.test(path));
  const files: Files = Object.fromEntries(kept);
  if (files[PATHS.encryption])
    files[PATHS.encryption] = { ...files[PATHS.encryption], presents: IDENTITY_KEY.name, accepts: [IDENTITY_KEY.name] };
  for (const unit of units) {
    const text = machine.files[unitPath(unit)].text.replace(/\/usr\/local\/bin|\/opt\/garboard/g, '/usr/bin');
    files[forms[unit] === 'unit' ? unitPath(unit) : manifestPath(unit)] = { recipe: '', condition: 'intact', text };
    files[`/usr/bin/${unit}`] = {
      recipe: '',
      condition: 'intact',
      text: `/of/a/package/${machine.units[unit].process.version}`,
    };
  }
  const { label, ip, machineId, data } = machine;
  Object.assign(machine, blankMachine(label, ip, machineId), {
    data,
    files: Object.fromEntries(Object.entries(files).map(([path, file]) => [path, { ...file, foreign: true }])),
    kubeadm: { forms, keys, isNoted: false, originals: {} },
  });
  for (const unit of units) startUnit(machine, unit, now, { enabled: true });
}

const endedBadly = ({ status, error, outcome }: Result): string | false =>
  status !== 'done' &&
  `${status}: ${error?.message ?? outcome?.plan.refusals[0]?.message ?? outcome?.plan.problems?.join()}`;

const isWorking = ({ datacenter }: Scenario): (string | false)[] => [
  ...datacenter.machines.flatMap((machine) =>
    Object.keys(machine.units).map(
      (unit) => !datacenter.isHealthy(machine, unit as UnitName) && `${unit} on ${machine.label} is down`,
    ),
  ),
  ...Object.entries(datacenter.api.nodes).map(([name, { ready }]) => !ready && `${name} is not Ready`),
];

const podsOf = ({ datacenter }: Scenario) =>
  datacenter.api.pods.map(({ name, node, generation }) => [name, node, generation]);

async function faultsOfAdopted(scenario: Scenario, result: Result, start: Scenario): Promise<string[]> {
  const { machines, api } = scenario.datacenter;
  const { steps, refusals } = await scenario.plan();
  return [
    endedBadly(result),
    ...isWorking(scenario),
    ...machines.flatMap((machine) =>
      MOVED.map((unit) => isInPlace(machine, unit) && `kubeadm runs ${unit} on ${machine.label}`),
    ),
    ...proxyNodesOf(api).map((name) => `the DaemonSet has a pod on ${name}`),
    ...[...steps.map(({ id }) => id), ...refusals.map(({ message }) => message)].map((left) => `left: ${left}`),
    !machines.some(({ backups }) => backups.some(({ label }) => label === 'before-adoption')) && 'there is no backup',
    !same(podsOf(scenario), podsOf(start)) && 'a pod was restarted',
  ].filter((fault) => fault !== false);
}

/** Everything must be as at the start, also after every process has started again from its files. */
function faultsOfUndone(scenario: Scenario, result: Result, start: Scenario): string[] {
  const { datacenter } = scenario;
  const before = isWorking(scenario);
  for (const act of ['powerOff', 'powerOn'] as const)
    for (const { label } of datacenter.machines) datacenter[act](label);
  datacenter.wait(10);
  const [api, former] = [datacenter.api, start.datacenter.api];
  const labelsOf = ({ nodes }: typeof api) => Object.values(nodes).map(({ labels }) => labels);
  return [
    endedBadly(result),
    ...before,
    ...isWorking(scenario),
    ...datacenter.machines.flatMap(({ label, files, units, record, keys }) => {
      const was = start.datacenter.machine(label);
      return [
        !same(files, was.files) && `the files on ${label} differ`,
        !same(Object.keys(units).sort(), Object.keys(was.units).sort()) && `the units on ${label} differ`,
        (record ?? keys) !== undefined && `${label} has garboard's record or keys`,
      ];
    }),
    !same(api.objects, former.objects) && 'the objects differ',
    !same(labelsOf(api), labelsOf(former)) && "the Nodes' labels differ",
    !same(podsOf(scenario), podsOf(start)) && 'a pod was restarted',
    datacenter.etcd.id !== start.datacenter.etcd.id && 'etcd has another ID',
  ].filter((fault) => fault !== false);
}

const noFaults = () => [];

export async function adoption(layout: Layout): Promise<Journey> {
  const start = await runByKubeadm(layout);
  const run: Journey['run'] = (scenario, options) => scenario.apply({ ...ADOPT, ...options });
  return { start, run, faults: noFaults, verdict: (scenario, result) => faultsOfAdopted(scenario, result, start) };
}

/** An adoption that is killed, and then undone. */
export async function abandonedAdoption(layout: Layout): Promise<Journey> {
  const journey = await adoption(layout);
  return {
    ...journey,
    rerun: (scenario) => scenario.undoAdoption(),
    verdict: (scenario, result) => faultsOfUndone(scenario, result, journey.start),
  };
}

async function adopted(layout: Layout): Promise<[adopted: Scenario, kubeadms: Scenario]> {
  const original = await runByKubeadm(layout);
  const scenario = original.clone();
  await scenario.apply(ADOPT);
  return [scenario, original];
}

export async function undo(layout: Layout): Promise<Journey> {
  const [start, original] = await adopted(layout);
  const run: Journey['run'] = (scenario, options) => scenario.undoAdoption(options);
  return { start, run, faults: noFaults, verdict: (scenario, result) => faultsOfUndone(scenario, result, original) };
}

export async function finish(layout: Layout): Promise<Journey> {
  const [start] = await adopted(layout);
  const faults: Journey['faults'] = ({ datacenter: { api, machines } }) => [
    ...machines.map(({ label, kubeadm }) => kubeadm !== undefined && `${label} has kubeadm's files`),
    ...[...KUBEADM_LEFTOVERS, ...PROXY_LEFTOVERS].map(
      (ref) => objectKey(ref) in api.objects && `${objectKey(ref)} is left`,
    ),
    Object.values(api.secrets).includes(IDENTITY_KEY.name) && 'a Secret is not encrypted',
  ];
  return { start, run: (scenario, options) => scenario.finishAdoption(options), faults };
}
