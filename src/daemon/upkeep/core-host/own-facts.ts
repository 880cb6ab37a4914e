import { once } from 'node:events';
import type { Stats, StatsFs } from 'node:fs';
import { readFile, stat, statfs } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { STATE } from '../../../cluster/paths.ts';
import type { CoreSettings } from '../../../cluster/upkeep/settings.ts';
import { jsonOf } from '../../../util/json.ts';
import { remembered } from '../../../util/memo.ts';
import * as units from '../renewal/units.ts';
import type { OwnFacts } from './surroundings.ts';

const PROBE_MS = 4000;
const DISK_MS = 2000;
/** To this name an API server shows the certificate with which it calls itself. */
const LOOPBACK_NAME = 'apiserver-loopback-client';

const textAt = (path: string): Promise<string> => readFile(path, 'utf8').catch(() => '');

export async function readOwnFacts(ip: string, settings: CoreSettings): Promise<OwnFacts> {
  const [disks, backup, apiServer] = await Promise.all([
    readDisks(settings),
    settings.watchesBackups ? textAt(`${STATE}/backup-status.json`) : '',
    settings.apiServer && readApiServer(ip, settings.apiServer.port),
  ]);
  return { disks, backup: jsonOf(backup) as OwnFacts['backup'], apiServer };
}

/** Folders that share a file system count once, under the first of them. */
async function readDisks({ folders, etcd }: CoreSettings): Promise<OwnFacts['disks']> {
  const disks = new Map<number, OwnFacts['disks'][number]>();
  for (const folder of folders) {
    const stats = await Promise.race([statsInFlight(folder), sleep(DISK_MS, undefined, { ref: false })]);
    if (!stats) continue;
    const [{ dev }, { blocks, bfree, bavail, bsize }] = stats;
    // As df has it, without what is reserved for root.
    const disk = disks.get(dev) ?? {
      folder,
      size: (blocks - bfree + bavail) * bsize,
      free: bavail * bsize,
      holdsEtcd: false,
    };
    disks.set(dev, { ...disk, holdsEtcd: disk.holdsEtcd || folder === etcd.dataDir });
  }
  return [...disks.values()];
}

const inFlight = new Map<string, Promise<[Stats, StatsFs]>>();

/** A file server that is gone holds each question for good, and with it one of Node's four threads. */
const statsInFlight = (folder: string): Promise<[Stats, StatsFs]> =>
  remembered(inFlight, folder, () => statsOf(folder).finally(() => inFlight.delete(folder)));

/** A folder that is yet to be made will be on its parent's file system. */
async function statsOf(folder: string): Promise<[Stats, StatsFs]> {
  try {
    return [await stat(folder), await statfs(folder)];
  } catch {
    return statsOf(dirname(folder));
  }
}

async function readApiServer(ip: string, port: number): Promise<OwnFacts['apiServer']> {
  const isSettled = await units.isSettled('kube-apiserver');
  // It asks whether the server is well, and not who it is.
  const options = {
    servername: LOOPBACK_NAME,
    rejectUnauthorized: false,
    agent: false,
    signal: AbortSignal.timeout(PROBE_MS),
  };
  try {
    const request = get({ host: ip, port, path: '/readyz', ...options }).on('error', () => {});
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    const certificate = (response.socket as TLSSocket).getPeerX509Certificate();
    response.destroy();
    const loopback = certificate?.subject.includes(LOOPBACK_NAME)
      ? { starts: Date.parse(certificate.validFrom), expires: Date.parse(certificate.validTo) }
      : undefined;
    return { isReady: response.statusCode === 200, isSettled, loopback };
  } catch {
    return { isReady: false, isSettled };
  }
}
