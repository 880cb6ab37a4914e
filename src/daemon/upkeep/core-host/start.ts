import { setTimeout as sleep } from 'node:timers/promises';
import type { UpkeepSettings, UpkeepStart } from '../../../cluster/upkeep/settings.ts';
import { ownCredentials } from '../renewal/call.ts';
import type { Sample } from '../renewal/metrics.ts';
import type { Signer } from '../renewal/protocol.ts';
import { LOOK_INTERVAL_MS, openCoreHost } from './core-host.ts';
import { runLock } from './lock-line.ts';
import { realSurroundings } from './real-surroundings.ts';
import { samplesOf } from './samples.ts';
import { listen } from './server.ts';

export interface RunningCoreHost {
  /** For this host's own certificates. */
  signer: Signer;
  samples: () => Sample[];
  fault: () => string | undefined;
}

export async function start(own: UpkeepStart, settings: () => UpkeepSettings): Promise<RunningCoreHost> {
  const around = realSurroundings(own, settings);
  const host = await openCoreHost(around);
  const { name, ip, port } = own;
  await listen({ ip, port, credentials: ownCredentials, host, readRecord: around.readRecord, runLock });
  for (const work of [host.watch, host.work]) void repeat(work);
  return {
    signer: {
      name,
      checkIn: (checkIn) => host.signing.checkIn('self', checkIn),
      sign: (publicKeys) => host.signing.sign('self', publicKeys),
      inTurn: (restart) => host.inTurn('self', restart),
    },
    samples: () => samplesOf(host.lookout.view, host.telling.findings),
    fault: () => host.telling.fault(),
  };
}

async function repeat(work: () => Promise<void>): Promise<never> {
  for (; ; await sleep(LOOK_INTERVAL_MS)) await work();
}
