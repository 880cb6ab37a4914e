import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { garboard, medianOf, onHost, onHosts, secondsOf, withLab } from '../bench-lab.js';
import { addressOf, listWorker, setVersion, untilItWorks, untilReady } from '../bench-site.js';
import { makeKit, NEW, OLD, unpackKit, withKubeadm } from './kit.js';

const RUNS = 3;
const [CORE, WORKERS, SPARE] = [['cp1', 'cp2', 'cp3'], ['w1', 'w2'], 'spare1'];
const NODES = [...CORE, ...WORKERS];
const HOSTS = [...NODES, SPARE];

/** In the order in which they run on one lab. The target is kubeadm's median over garboard's. */
const JOBS = {
  install: { nodes: NODES, version: OLD, target: 2.2 },
  upgrade: { nodes: NODES, version: NEW, target: 3.5 },
  join: { nodes: HOSTS, version: NEW, target: 1.25 },
};

function applyAfter(edit) {
  edit();
  garboard('apply', '--yes');
}

// A new kubelet may restart its host's API server.
const kubectl = (command) => onHosts(['cp1'], untilItWorks(command));
const joinCluster = (hosts) => withKubeadm(hosts, `join_cluster ${addressOf('cp1')}`);

const BY_HAND = readFileSync(new URL('by-hand.sh', import.meta.url), 'utf8');
const byHand = (hosts, calls) => onHosts(hosts, `${BY_HAND}\n${calls}`);

const CLUSTER_TICKS = `cat /proc/[0-9]*/stat 2> /dev/null |
  awk '$2 ~ /^.(etcd|kube|containerd|coredns|haproxy)/ { ticks += $14 + $15 + $16 + $17 } END { print ticks }'`;

/** No installer could be faster than the cluster's own processes, given every core. */
const processorSeconds = () =>
  NODES.reduce((sum, host) => sum + Number(onHost(host, CLUSTER_TICKS)), 0) / 100 / availableParallelism();

const TOOLS = {
  garboard: {
    prepare: (kit) => unpackKit(kit, HOSTS, ['garboard']),
    install: () => garboard('apply', '--yes'),
    upgrade: () => applyAfter(() => setVersion(NEW)),
    join: () => applyAfter(() => listWorker(SPARE)),
  },
  kubeadm: {
    async prepare(kit) {
      await unpackKit(kit, HOSTS, ['garboard', 'kubeadm']);
      const addresses = HOSTS.map(addressOf).join(' ');
      await withKubeadm(NODES, `prepare ${OLD} ${addresses}`);
      await withKubeadm([SPARE], `prepare ${NEW} ${addresses}`);
    },
    async install() {
      const runtimes = withKubeadm(NODES.slice(1), `start_runtime ${OLD}`);
      await Promise.all([runtimes, withKubeadm(['cp1'], `start_runtime ${OLD}; bootstrap_cluster ${OLD}`)]);
      await Promise.all([joinCluster(WORKERS), joinCluster(['cp2']).then(() => joinCluster(['cp3']))]);
    },
    // The order of kubeadm's manual: the control planes, and then each kubelet with its Node drained.
    async upgrade() {
      await withKubeadm(NODES, `import_version ${NEW}`);
      for (const host of CORE) await withKubeadm([host], `upgrade ${NEW} ${host === 'cp1' ? 'apply' : 'node'}`);
      await Promise.all([withKubeadm(['cp1'], `upgrade_proxy ${NEW}`), withKubeadm(WORKERS, `upgrade ${NEW} node`)]);
      for (const host of NODES) {
        await kubectl(`drain ${host} --ignore-daemonsets`);
        await withKubeadm([host], `restart_kubelet ${NEW}`);
        await kubectl(`uncordon ${host}`);
      }
    },
    join: () => withKubeadm([SPARE], `start_runtime ${NEW}; join_cluster ${addressOf('cp1')}`),
  },
  'by hand': {
    async prepare(kit) {
      await unpackKit(kit, NODES, ['garboard']);
      await unpackKit(kit, ['cp1'], ['kubeadm']);
      garboard('apply', '--yes');
      await byHand(NODES, 'keep_files');

      await byHand(['cp1'], `keep_objects ${OLD}`);
      garboard('reset', '--yes', '--allow', 'destroy-cluster');
      await byHand(NODES, `restore_files ${CORE.map((host) => `${host}=https://${addressOf(host)}:2380`).join()}`);
    },
    install: () =>
      Promise.all(NODES.map((host) => byHand([host], `start_units ${addressOf(CORE.includes(host) ? host : 'cp1')}`))),
  },
};

const runOnce = (name, kit) =>
  withLab(['--spare', '1', '--kubernetes', OLD], async () => {
    await TOOLS[name].prepare(kit);
    const times = {};
    for (const [job, { nodes, version }] of Object.entries(JOBS).filter(([job]) => TOOLS[name][job])) {
      times[job] = await secondsOf(async () => {
        await TOOLS[name][job]();
        await untilReady(nodes, version);
      });
      const own =
        name === 'by hand' ? `, of which the cluster's own processes need ${processorSeconds().toFixed(1)} s` : '';
      console.error(`${name} ${job}: ${times[job].toFixed(1)} s${own}`);
    }
    return times;
  });

/** Returns whether garboard was as much faster than kubeadm as it should be. */
export async function benchKubeadm() {
  const kit = mkdtempSync(join(tmpdir(), 'garboard-bench-kit-'));
  const names = ['kubeadm', 'garboard', 'by hand'];
  const runs = Object.fromEntries(names.map((name) => [name, []]));
  try {
    await makeKit(kit);
    for (let run = 0; run < RUNS; run++)
      for (const name of run % 2 ? names.toReversed() : names) runs[name].push(await runOnce(name, kit));
  } finally {
    rmSync(kit, { recursive: true });
  }
  const compare = (name, job) => {
    const [ours, theirs] = [name, 'kubeadm'].map((each) => runs[each].map((times) => times[job]));
    const ratio = medianOf(theirs) / medianOf(ours);
    const shown = (times) => `${medianOf(times).toFixed(1)} s (${times.map((time) => time.toFixed(1)).join(', ')})`;
    return {
      ratio,
      text: `${job}: ${name} ${shown(ours)}, kubeadm ${shown(theirs)}; ${ratio.toFixed(1)} times as fast`,
    };
  };
  console.log(`${compare('by hand', 'install').text}; the floor`);
  return Object.entries(JOBS)
    .map(([job, { target }]) => {
      const { ratio, text } = compare('garboard', job);
      console.log(`${text}; target ${target}: ${ratio >= target ? 'met' : 'MISSED'}`);
      return ratio >= target;
    })
    .every(Boolean);
}
