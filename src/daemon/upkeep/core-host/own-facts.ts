import { once } from 'node:events';
import type { Stats, StatsFs } from 'node:fs';
import { readFile, stat, statfs } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { dirname } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { STATE } from '../../../cluster/paths.ts';
import type { CoreSettings } from '../../../cluster/upkeep/settings.ts';
import { jsonOf } from '../../../util/json.ts';
import type { OwnFacts } from './surroundings.ts';

const PROBE_MS = 4000;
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
    const [{ dev }, { blocks, bfree, bavail, bsize }] = await statsOf(folder);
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

/** A folder that is yet to be made will be on its parent's file system. */
const statsOf = (folder: string): Promise<[Stats, StatsFs]> =>
  Promise.all([stat(folder), statfs(folder)]).catch(() => statsOf(dirname(folder)));

async function readApiServer(ip: string, port: number): Promise<OwnFacts['apiServer']> {
  const unit = `${STATE}/units/kube-apiserver`;
  const [started, healthy] = await Promise.all([textAt(`${unit}/started`), textAt(`${unit}/healthy/digest`)]);
  const isSettled = started !== '' && started === healthy;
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
