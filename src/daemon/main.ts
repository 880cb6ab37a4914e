import { readFile } from 'node:fs/promises';

// The program of the daemon's units. Each names a job, and the file with its settings, which garboard has rendered.
const JOBS: Record<string, () => Promise<{ run: (settings: never, ...args: string[]) => Promise<void> | void }>> = {
  agent: () => import('./agent/agent.ts'),
  network: () => import('./network/job.ts'),
  'probe-socket': () => import('./network/probe-address.ts'),
  allocator: () => import('./load-balancer/allocator.ts'),
  speaker: () => import('./load-balancer/speaker.ts'),
  upkeep: () => import('./upkeep/job.ts'),
  backup: () => import('./backup/job.ts'),
};

const [job = '', settingsFile = '', ...args] = process.argv.slice(2);
const load = JOBS[job];
if (!load) throw new Error(`the daemon has no job "${job}"`);
await (await load()).run(JSON.parse(await readFile(settingsFile, 'utf8')) as never, ...args);
