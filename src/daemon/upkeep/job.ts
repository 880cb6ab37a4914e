import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { CERTIFICATES } from '../../cluster/upkeep/certificates.ts';
import type { UpkeepSettings, UpkeepStart } from '../../cluster/upkeep/settings.ts';
import { messageOf } from '../../errors/error.ts';
import { writeAtomically } from '../../system/files.ts';
import { compact } from '../../util/lists.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { log, logChange } from '../core/log.ts';
import { ownCredentials, remoteSigner } from './renewal/call.ts';
import { type HeldFile, ledgerStamp, readHeld, writeRenewed } from './renewal/files.ts';
import { metricsText, type Sample } from './renewal/metrics.ts';
import { type Holder, type Pass, renewalPass } from './renewal/renew.ts';
import { keepRestarting } from './renewal/restarts.ts';
import { takeUp, takeUpsFor } from './renewal/take-up.ts';

const TICK_MS = 5000;
/** The signers may be starting too. */
const PATIENCE_MS = MINUTE_MS;

/** The job `upkeep`. */
export async function run(own: UpkeepStart): Promise<never> {
  const readSettings = (): UpkeepSettings => JSON.parse(readFileSync(own.settings, 'utf8')) as UpkeepSettings;
  let current = readSettings();
  const settings = (): UpkeepSettings => current;
  const core = own.isCore ? await (await import('./core-host/start.ts')).start(own, settings) : undefined;
  let takeUpFaults: string[] = [];

  const holder: Holder<HeldFile> = {
    clock: Date.now,
    signers: () =>
      current.signers
        .toSorted((a, b) => Number(b.name === own.name) - Number(a.name === own.name))
        .map((to) =>
          core && to.name === own.name
            ? core.signer
            : remoteSigner({ from: own.ip, to, port: own.port, credentials: ownCredentials }),
        ),
    held: readHeld,
    newKey: () =>
      generateKeyPairSync('ec', {
        namedCurve: 'P-256',
        publicKeyEncoding: { type: 'spki', format: 'pem' },
        privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
      }),
    async install(renewed, now) {
      const former = renewed.map((each) => each.former);
      takeUpFaults = await takeUp(takeUpsFor(current.takeUps, former, now), own, () => writeRenewed(renewed));
      if (former.length > 0) log('renewal', `renewed ${former.map(({ name }) => name).join(', ')}`);
    },
  };

  let seen: number | undefined;
  let pass: Pass = { pauseMs: 0 };
  let [passedAt, workedAt, written] = [performance.now(), performance.now(), ''];
  const lastingFault = (): string | undefined => (performance.now() - workedAt > PATIENCE_MS ? pass.fault : undefined);
  serveMetrics(own.metricsPort, async () => [
    ...(await readHeld()).map(expirySample),
    { name: 'renewal_failing', value: Number(lastingFault() !== undefined) },
    ...(core?.samples() ?? []),
  ]);

  void keepRestarting(own, settings, holder.signers, () => pass.pauseMs);
  for (; ; await sleep(TICK_MS)) {
    try {
      current = readSettings();
    } catch {
      // A damaged file is drift, and no reason to stop renewing.
    }
    // A run may have written a new identity, or rolled a unit back to a certificate that has since expired.
    const stamp = await ledgerStamp();
    if (performance.now() - passedAt >= pass.pauseMs || stamp !== seen) {
      seen = stamp;
      if (!pass.fault) workedAt = performance.now();
      passedAt = performance.now();
      pass = await renewalPass(holder, pass.fault).catch((error: unknown) => ({ fault: messageOf(error), pauseMs: 0 }));
      logChange('check-in', pass.fault ?? 'done');
    }
    const faults = compact([
      lastingFault() && `it cannot renew certificates (${pass.fault})`,
      ...takeUpFaults,
      core?.fault(),
    ]);
    const text = faults.map((fault) => `${fault.replace(/\s+/g, ' ')}\n`).join('');
    if (text !== written) await writeAtomically(own.faults, text);
    written = text;
  }
}

const expirySample = ({ name, expires }: HeldFile): Sample => ({
  name: 'certificate_expiry_timestamp_seconds',
  labels: { path: CERTIFICATES[name].path },
  value: Math.floor(expires / 1000),
});

function serveMetrics(port: number, samples: () => Promise<Sample[]>): void {
  createServer(({ url }, response) => {
    if (url !== '/metrics') return void response.writeHead(url === '/healthz' ? 200 : 404).end();
    samples().then(
      (all) => response.setHeader('content-type', 'text/plain; version=0.0.4').end(metricsText(all)),
      (error: unknown) => response.writeHead(500).end(messageOf(error)),
    );
  }).listen(port, '127.0.0.1');
}
