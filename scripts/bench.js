import { availableParallelism, cpus } from 'node:os';
import { build } from './prepare.js';

// Loaded after the build, which installs what they import.
const PARTS = {
  speed: async () => (await import('./bench-speed.js')).benchSpeed(),
  kubeadm: async () => (await import('./versus/compare.js')).benchKubeadm(),
  workers: async () => (await import('./bench-workers.js')).benchWorkers(),
  hosts: async () => (await import('./light-hosts/measure.js')).benchHosts(),
  memory: async () => (await import('./bench-memory.js')).benchMemory(),
  failover: async () => (await import('./bench-failover.js')).benchFailover(),
  'health-checks': async () => (await import('./bench-health-checks.js')).benchHealthChecks(),
  network: async () => (await import('./bench-network.js')).benchNetwork(),
  policies: async () => (await import('./bench-policies.js')).benchPolicies(),
  'load-balancer': async () => (await import('./bench-load-balancer.js')).benchLoadBalancer(),
  model: async () => (await import('./bench-model.js')).benchModel(),
  start: async () => (await import('./bench-start.js')).benchStart(),
  planning: async () => (await import('./bench-planning.js')).benchPlanning(),
  inspections: async () => (await import('./bench-planning.js')).benchInspections(),
  scale: async () => (await import('./bench-import.js')).benchImport(),
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
if (!chosen.every((name) => Object.hasOwn(PARTS, name))) {
  console.error(`Name the parts to run, of ${Object.keys(PARTS).join(', ')}, or none for all.`);
  process.exit(2);
}
build();
console.log(`${availableParallelism()} cores (${cpus()[0].model}), Node ${process.version}`);
for (const name of chosen) if (!(await PARTS[name]())) process.exitCode = 1;
