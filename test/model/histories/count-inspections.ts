import { installedWithWorkers } from './many-workers.ts';

// A program for the benchmark. It counts how often hosts are read in the two longest rolling changes.
const scenario = await installedWithWorkers(Number(process.argv[2]) - 3, { kubernetes: '1.33.4' });
const runs = {
  upgrade: await scenario.pin({ kubernetes: '1.34.3' }).apply(),
  'maintain --all': await scenario.maintain({ hosts: scenario.site.hosts.map(({ name }) => name), command: 'true' }),
};
const counts = Object.entries(runs).map(([job, { status, error, inspections }]) => {
  if (status !== 'done') throw new Error(`${job} ended as ${status}`, { cause: error });
  return [job, inspections.length];
});
console.log(JSON.stringify(Object.fromEntries(counts)));
