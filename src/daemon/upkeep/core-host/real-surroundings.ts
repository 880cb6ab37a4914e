import { createPublicKey } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { RECORD } from '../../../cluster/paths.ts';
import { readRecord } from '../../../cluster/read-record.ts';
import type { ClusterRecord } from '../../../cluster/record.ts';
import {
  type CoreSettings,
  type HostAddress,
  UPKEEP_STATE,
  type UpkeepSettings,
  type UpkeepStart,
  type Webhook,
} from '../../../cluster/upkeep/settings.ts';
import { scriptOf } from '../../../host/script.ts';
import { certify } from '../../../pki/pki.ts';
import { exec } from '../../../system/exec.ts';
import { readRegularFile, writeAtomically } from '../../../system/files.ts';
import { jsonOf } from '../../../util/json.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { logChange } from '../../core/log.ts';
import { call, type Line, ownCredentials } from '../renewal/call.ts';
import { findServed, memberClient, readKeys } from './clients.ts';
import { leaseOn, lockThrough, runLock } from './lock-line.ts';
import { readOwnFacts } from './own-facts.ts';
import type { StoreName, Surroundings } from './surroundings.ts';
import { post } from './webhook.ts';

const PEER_MS = 4000;

export function realSurroundings({ name: self, ip, port }: UpkeepStart, all: () => UpkeepSettings): Surroundings {
  const { core: first } = all();
  // The unit is restarted when the host stops being a core host.
  const settings = (): CoreSettings => all().core ?? (first as CoreSettings);
  const lineTo = (to: HostAddress): Line => ({ from: ip, to, port, credentials: ownCredentials });
  const currentRecord = recordReader();
  const pathOf = (name: StoreName): string => `${UPKEEP_STATE}/${name}.json`;
  return {
    self,
    settings,
    clock: Date.now,
    uptime: () => uptime() * 1000,
    sleep: (ms) => sleep(ms),
    log: logChange,
    readRecord: currentRecord,
    readOwnFacts: () => readOwnFacts(ip, settings()),
    askPeer: (peer) => call(lineTo(peer), '/report', {}, PEER_MS),
    etcd: (member) => memberClient(member, settings().etcd),
    async findServed(name) {
      const { apiServer } = settings();
      return apiServer && (await currentRecord())?.settings.serve ? findServed(name, ip, apiServer.port) : undefined;
    },
    async certify(spec, pem, terms) {
      const publicKey = createPublicKey(pem);
      if (publicKey.asymmetricKeyDetails?.namedCurve !== 'prime256v1') throw new Error('it signs only keys on P-256');
      return (await certify(await readKeys(), spec, publicKey, terms)).cert;
    },
    lock: (host, holder) => (host.name === self ? leaseOn(runLock(holder)) : lockThrough(lineTo(host), holder)),
    async restartApiServer(runId) {
      const script = scriptOf('', runId, [['begin_change'], ['systemctl', 'try-restart', 'kube-apiserver.service']]);
      await exec('bash', ['-c', script], { signal: AbortSignal.timeout(3 * MINUTE_MS) });
    },
    async readWebhook() {
      const { webhook } = settings();
      return webhook === undefined ? undefined : (jsonOf(await readRegularFile(webhook)) as Webhook | undefined);
    },
    post,
    load: async <Value>(name: StoreName) => jsonOf(await readRegularFile(pathOf(name))) as Value | undefined,
    save: (name, value) => writeAtomically(pathOf(name), `${JSON.stringify(value)}\n`, 0o600),
  };
}

/** Each request asks for it, and a large cluster's takes long to check. */
function recordReader(): () => Promise<ClusterRecord | undefined> {
  let last: { stamp: string; cluster: ClusterRecord | undefined } | undefined;
  return async () => {
    const { ino, ctimeMs } = await stat(RECORD);
    const stamp = `${ino} ${ctimeMs}`;
    if (last?.stamp === stamp) return last.cluster;
    const { record } = readRecord(jsonOf(await readFile(RECORD, 'utf8')));
    last = { stamp, cluster: record?.resetting ? undefined : record?.cluster };
    return last.cluster;
  };
}
