import { parentPort, workerData } from 'node:worker_threads';
import { runHistory } from './history.ts';

// The threads take seeds from one counter, so they finish together.
const { counter, amount }: { counter: Int32Array; amount: number } = workerData;
const endings: string[] = [];
for (let seed = Atomics.add(counter, 0, 1); seed < amount; seed = Atomics.add(counter, 0, 1))
  endings.push(await runHistory(seed));
parentPort?.postMessage(endings);
