import { setTimeout as sleep } from 'node:timers/promises';
import type { UpkeepSettings } from '../../../cluster/upkeep/settings.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { ask, tool } from '../../core/tool.ts';
import type { HeldCertificate } from './renew.ts';

type TakeUps = UpkeepSettings['takeUps'];

/** Kubernetes' clients look at their certificate's file every five minutes. */
const OWN_RELOAD_MS = 6 * MINUTE_MS;
/** For so long they keep what they last read, even for a new connection. */
const CACHE_MS = 1500;

/** A client is left to itself unless the former certificate would stop working before it looks. */
export const takeUpsFor = (takeUps: TakeUps, former: HeldCertificate[], now: number): TakeUps =>
  takeUps.filter(({ certificate, by }) =>
    former.some(
      ({ name, starts, expires }) =>
        name === certificate && (by === 'reload' || starts > now || expires - now < OWN_RELOAD_MS),
    ),
  );

/** Restarts nothing. Returns what did not work. */
export async function takeUp(takeUps: TakeUps): Promise<string[]> {
  if (takeUps.length > 0) await sleep(CACHE_MS);
  const faults: string[] = [];
  for (const each of takeUps) {
    if (each.by === 'reload') await ask('systemctl', ['reload', `${each.unit}.service`]);
    else if (!(await disconnect(each.unit, each.port)))
      faults.push(
        `${each.unit} may take five minutes to use a renewed certificate, since this kernel cannot close its connections`,
      );
  }
  return faults;
}

async function disconnect(unit: string, port: number): Promise<boolean> {
  const pid = (await tool('systemctl', ['show', '--property', 'MainPID', '--value', `${unit}.service`])).trim();
  const open = await connectionsOf(pid, port);
  for (const [local = '', peer = ''] of open) await ask('ss', ['--kill', '--tcp', 'src', local, 'dst', peer]);
  const left = (await connectionsOf(pid, port)).map(String);
  return !open.some((connection) => left.includes(String(connection)));
}

/** Each as its own address and its peer's. */
async function connectionsOf(pid: string, port: number): Promise<string[][]> {
  const listing = await tool('ss', ['-Htnp', 'state', 'established', 'dport', '=', `:${port}`]);
  return listing
    .split('\n')
    .filter((line) => line.includes(`,pid=${pid},`))
    .map((line) => line.trim().split(/\s+/).slice(2, 4));
}
