import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { CERTIFICATES } from '../../../cluster/upkeep/certificates.ts';
import type { UpkeepSettings, UpkeepStart } from '../../../cluster/upkeep/settings.ts';
import { messageOf } from '../../../errors/error.ts';
import { writeAtomically } from '../../../system/files.ts';
import { compact } from '../../../util/lists.ts';
import { logChange } from '../../core/log.ts';
import { tool } from '../../core/tool.ts';
import { ledgerStamp } from './files.ts';
import type { Signer } from './protocol.ts';
import { isSettled, mainPidOf } from './units.ts';

const TICK_MS = 5000;
const CONNECT_MS = 3000;
const RETURN_MS = 25_000;
/** A kubelet takes its pods for not ready until it has probed them again. */
const MAX_SETTLE_MS = 12_000;

type Listener = Extract<UpkeepSettings['takeUps'][number], { by: 'restart' }>;

/** A unit that shows another certificate than its file has. */
interface Awaited extends Listener {
  pid: string;
  shownUntil: number;
}

/** Null stands for a unit that does not answer. It may have read its certificate, and not listen yet. */
function findAwaited({ takeUps }: UpkeepSettings, ip: string): Promise<(Awaited | undefined | null)[]> {
  const listeners = takeUps.filter((each): each is Listener => each.by === 'restart');
  return Promise.all(listeners.map((listener) => awaitedOf(listener, ip).catch(() => null)));
}

/** It throws if the unit does not answer. */
async function awaitedOf(listener: Listener, ip: string): Promise<Awaited | undefined> {
  const pid = await mainPidOf(listener.unit);
  const socket = connect({ host: ip, port: listener.port, rejectUnauthorized: false }).on('error', () => {});
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(CONNECT_MS) });
    const shown = socket.getPeerX509Certificate();
    const own = new X509Certificate(await readFile(CERTIFICATES[listener.certificate].path));
    // One with another subject is the operator's.
    if (shown?.subject !== own.subject || shown.fingerprint256 === own.fingerprint256) return undefined;
    return { ...listener, pid, shownUntil: Date.parse(shown.validTo) };
  } finally {
    socket.end();
  }
}

/** Returns why it has not been done yet, if it has not. */
async function restartInTurn(
  awaited: Awaited,
  ip: string,
  signers: Signer[],
  settleMs: number,
): Promise<string | undefined> {
  async function restart(): Promise<void> {
    // A run may have got there first.
    if ((await mainPidOf(awaited.unit)) !== awaited.pid || !(await isSettled(awaited.unit))) return;
    await tool('systemctl', ['try-restart', `${awaited.unit}.service`]);
    const end = performance.now() + RETURN_MS;
    while ((await awaitedOf(awaited, ip).catch(() => true)) && performance.now() < end) await sleep(500);
    await sleep(Math.min(MAX_SETTLE_MS, settleMs));
  }
  if (!(await isSettled(awaited.unit))) return 'a change to it is unfinished: run garboard apply';
  const refusals: string[] = [];
  for (const signer of signers) {
    const refusal = await signer.inTurn(restart).then(() => undefined, messageOf);
    if (!refusal) return undefined;
    refusals.push(`${signer.name}: ${refusal}`);
  }
  return refusals.join('; ');
}

/** Beside the renewals, since a turn may be long in coming. `pauseMs` is that between check-ins. */
export async function keepRestarting(
  own: UpkeepStart,
  settings: () => UpkeepSettings,
  signers: () => Signer[],
  pauseMs: () => number,
): Promise<never> {
  let [seen, written, next] = [0, '', 0];
  for (; ; await sleep(TICK_MS)) {
    const stamp = (await ledgerStamp()) ?? 0;
    if (stamp === seen && performance.now() < next) continue;
    const found = await findAwaited(settings(), own.ip);
    const awaited = compact(found);
    const text = awaited.map(({ unit, pid, shownUntil }) => `${unit} ${pid} ${shownUntil}\n`).join('');
    const isNew = text !== written;
    if (isNew)
      await writeAtomically(own.awaited, text).catch((error: unknown) => logChange('restart', messageOf(error)));
    // One that reads the file again by itself has until the next look to do so.
    for (const each of isNew ? [] : awaited) {
      const refusal = await restartInTurn(each, own.ip, signers(), pauseMs() / 5);
      logChange(
        each.unit,
        refusal
          ? `awaits its restart (${refusal})`
          : `restarted after process ${each.pid}, for its renewed certificate`,
      );
    }
    // A thousand Nodes fall due together, and have months to take turns in.
    const leftMs = Math.min(...awaited.map(({ shownUntil }) => shownUntil - Date.now()));
    [seen, written, next] = [
      stamp,
      text,
      isNew || found.includes(null) ? 0 : performance.now() + Math.min(pauseMs(), leftMs / 100),
    ];
  }
}
