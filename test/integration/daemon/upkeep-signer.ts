import { spawn } from 'node:child_process';
import { createPublicKey } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import type { CertificateSpec, ClusterKeys } from '../../../src/cluster/keys.ts';
import type { RecordedHost } from '../../../src/cluster/record.ts';
import { CERTIFICATES } from '../../../src/cluster/upkeep/certificates.ts';
import { openCoreHost } from '../../../src/daemon/upkeep/core-host/core-host.ts';
import { listen } from '../../../src/daemon/upkeep/core-host/server.ts';
import type { Surroundings } from '../../../src/daemon/upkeep/core-host/surroundings.ts';
import type { Line } from '../../../src/daemon/upkeep/renewal/call.ts';
import type { LockHolder } from '../../../src/host/host.ts';
import { lockScript } from '../../../src/host/lock.ts';
import { certify, pki } from '../../../src/pki/pki.ts';
import { DAY_MS } from '../../../src/util/time.ts';
import { freePort } from '../../support/free-port.ts';
import { SETTINGS } from '../../unit/daemon/upkeep/fixtures.ts';
import { recordWith } from '../../unit/diagnose/fixtures.ts';
import { clusterWith } from '../../unit/render/fixtures.ts';

export const CP1: RecordedHost = { name: 'cp1', ip: '127.0.0.11', roles: ['control-plane', 'etcd'], ssh: {} };
export const CP2: RecordedHost = { name: 'cp2', ip: '127.0.0.12', roles: ['control-plane'], ssh: {} };
export const W1: RecordedHost = { name: 'w1', ip: '127.0.0.21', roles: ['worker'], ssh: {} };
export const W2: RecordedHost = { name: 'w2', ip: '127.0.0.22', roles: ['worker'], ssh: {} };

export const identitySpec = (host: RecordedHost, certificateSerial = 0): CertificateSpec =>
  CERTIFICATES.identity.spec(host, { ...clusterWith(), certificateSerial });

export async function pemOf(keys: ClusterKeys, spec: CertificateSpec, lifetimeMs = DAY_MS): Promise<string> {
  const { cert, key } = await pki.issue(keys, spec, lifetimeMs);
  return cert + key;
}

/** cp1's daemon on loopback, with real certificates. The real lock script runs in a folder of its own. */
export async function startSigner(keys: ClusterKeys) {
  const { dns, etcd } = clusterWith();
  const record = { ...recordWith(), hosts: [CP1, CP2, W1, W2], voters: [CP1] };
  Object.assign(record.settings, { dns, etcd, pki: { certificateLifetime: DAY_MS / 1000 } });
  record.keys.expires = Date.now() + 3000 * DAY_MS;

  const unreachable = () => Promise.reject(new Error('it does not answer'));
  const around = {
    self: CP1.name,
    settings: () => SETTINGS,
    clock: Date.now,
    uptime: () => performance.now(),
    log: () => {},
    readRecord: async () => record,
    readOwnFacts: async () => ({ disks: [] }),
    askPeer: unreachable,
    etcd: () => ({ state: unreachable }),
    findServed: async () => undefined,
    certify: async (spec, pem, terms) => (await certify(keys, spec, createPublicKey(pem), terms)).cert,
    load: async () => undefined,
  } as Partial<Surroundings> as Surroundings;
  const host = await openCoreHost(around);
  // With these two, most hosts share its time.
  host.lookout.noteClock(W1.name, Date.now());
  host.lookout.noteClock(W2.name, Date.now());
  await host.lookout.look();

  const runtime = mkdtempSync(join(inject('scratch'), 'lock-'));
  const holders: LockHolder[] = [];
  function runLock(holder: LockHolder) {
    holders.push(holder);
    const script = lockScript(holder).replace('RUNTIME=/run/garboard ', `RUNTIME=${runtime} `);
    if (!script.includes(runtime)) throw new Error("the script would take this machine's own lock");
    return spawn('bash', ['-c', script], { stdio: ['pipe', 'pipe', 'inherit'] });
  }
  const bundle = keys.authorities.cluster.cert;
  const own = { identity: await pemOf(keys, identitySpec(CP1)), bundle };
  const port = await freePort(CP1.ip);
  const server = await listen({
    ip: CP1.ip,
    port,
    credentials: () => own,
    host,
    readRecord: around.readRecord,
    runLock,
  });
  const lineFrom = ({ ip }: RecordedHost, identity: string): Line => ({
    from: ip,
    to: CP1,
    port,
    credentials: () => ({ identity, bundle }),
  });
  return { record, host, own, holders, port, server, lineFrom };
}
