import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { CERTIFICATES } from '../../../cluster/upkeep/certificates.ts';
import type { HostAddress, UpkeepSettings } from '../../../cluster/upkeep/settings.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { ask, tool } from '../../core/tool.ts';
import type { HeldCertificate } from './renew.ts';
import { trustedBundle } from './trust.ts';
import { mainPidOf } from './units.ts';

type TakeUps = UpkeepSettings['takeUps'];

/** Kubernetes' clients look at their certificate's file every five minutes. */
const OWN_RELOAD_MS = 6 * MINUTE_MS;
/** For so long they keep what they last read, even for a new connection. */
const CACHE_MS = 1500;
const CALL_MS = 5000;
const BETWEEN_CALLS_MS = 100;

/** A client is left to itself unless the former certificate would stop working before it looks. */
export const takeUpsFor = (takeUps: TakeUps, former: HeldCertificate[], now: number): TakeUps =>
  takeUps.filter(({ certificate, by }) =>
    former.some(
      ({ name, starts, expires }) =>
        name === certificate &&
        by !== 'restart' &&
        (by !== 'reconnecting' || starts > now || expires - now < OWN_RELOAD_MS),
    ),
  );

/** Has the units use what `write` puts in place, and restarts none. Returns what did not work. */
export async function takeUp(takeUps: TakeUps, host: HostAddress, write: () => Promise<void>): Promise<string[]> {
  const readable = write().then(() => sleep(takeUps.length > 0 ? CACHE_MS : 0));
  for (const each of takeUps) if (each.by === 'calling-kubelet') void callKubelet(host, each.port, readable);
  await readable;
  const faults: string[] = [];
  for (const each of takeUps) {
    if (each.by === 'reload') await ask('systemctl', ['reload', `${each.unit}.service`]);
    else if (each.by === 'reconnecting' && !(await disconnect(each.unit, each.port).catch(() => false)))
      faults.push(
        `${each.unit} may take five minutes to use a renewed certificate, since its connections could not be closed`,
      );
  }
  return faults;
}

/** So that the request which fails is one of these, and nobody's `kubectl logs`. The server may still be starting. */
async function callKubelet(host: HostAddress, port: number, readable: Promise<void>): Promise<void> {
  const state = { isReadable: false };
  void Promise.allSettled([readable]).then(() => (state.isReadable = true));
  const call = (): Promise<boolean> => reachesKubelet(host, port).catch(() => false);
  for (; !state.isReadable; await sleep(BETWEEN_CALLS_MS)) await call();
  const end = performance.now() + OWN_RELOAD_MS;
  while (!(await call()) && performance.now() < end) await sleep(CALL_MS);
}

async function reachesKubelet({ name, ip }: HostAddress, port: number): Promise<boolean> {
  const { path, keyPath } = CERTIFICATES['apiserver-kubelet-client'];
  const [cert, key] = await Promise.all([readFile(path), readFile(keyPath)]);
  const request = get({
    host: ip,
    port,
    // No such page. Of the kubelet's answers to an upgrade, the server passes on only errors.
    path: `/api/v1/nodes/${name}/proxy/garboard`,
    // For an upgrade it makes a new connection, and only then does it read the certificate.
    headers: { connection: 'Upgrade', upgrade: 'garboard' },
    ca: trustedBundle('cluster'),
    cert,
    key,
    allowPartialTrustChain: true,
    agent: false,
    signal: AbortSignal.timeout(CALL_MS),
  });
  const [response] = (await once(
    request.on('error', () => {}),
    'response',
  )) as [IncomingMessage];
  response.destroy();
  return response.statusCode === 404;
}

async function disconnect(unit: string, port: number): Promise<boolean> {
  const pid = await mainPidOf(unit);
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
