import { messageOf } from '../../../errors/error.ts';
import type { HistoryEntry } from '../../../run/history.ts';
import type { CheckInNote } from './admission.ts';
import { Chores } from './chores.ts';
import { Journal } from './journal.ts';
import { Lookout } from './lookout.ts';
import { type Caller, Signing } from './signing.ts';
import type { Surroundings, Told } from './surroundings.ts';
import { Telling } from './telling.ts';
import { Turns } from './turns.ts';

export const LOOK_INTERVAL_MS = 10_000;
const BACKUP = 'make a scheduled backup';

/** What the daemon does on a core host, beside renewing the host's own certificates. */
export interface CoreHost {
  lookout: Lookout;
  signing: Signing;
  telling: Telling;
  inTurn: (caller: Caller, turn: () => Promise<void>) => Promise<void>;
  /** Looks at the cluster, and tells of what is wrong. */
  watch: () => Promise<void>;
  /** Acts on the last look. It may take long, so it runs beside `watch`. */
  work: () => Promise<void>;
}

export async function openCoreHost(around: Surroundings): Promise<CoreHost> {
  const [history, checkIns, alerts] = await Promise.all([
    around.load<{ runs: HistoryEntry[] }>('history'),
    around.load<{ hosts: Record<string, CheckInNote> }>('check-ins'),
    around.load<{ told: Told }>('alerts'),
  ]);
  const journal = new Journal(around, history?.runs);
  const telling = new Telling(around, alerts?.told);
  const lookout: Lookout = new Lookout(around, () => ({
    overdue: around.settings().apiServer && signing.overdue(),
    told: telling.told,
    canTell: telling.canTell(),
  }));
  const signing = new Signing(around, lookout, journal, checkIns?.hosts);
  const turns = new Turns(around, lookout, journal);
  const chores = new Chores(around, lookout, journal);
  // A full disk must not keep the daemon from telling of it.
  const logging = (who: string, work: Promise<unknown>): Promise<unknown> =>
    work.catch((error: unknown) => around.log(who, messageOf(error)));

  return {
    lookout,
    signing,
    telling,
    inTurn: async (caller, turn) => turns.grant(await signing.nameOf(caller), turn),
    async watch() {
      await logging('look', lookout.look());
      const { view } = lookout;
      if (!view) return;
      const { lastGood, isTrial, error } = view.reports[view.self]?.backup ?? {};
      if (lastGood && !isTrial && !error && !journal.has(BACKUP, lastGood))
        journal.note({ command: BACKUP, started: lastGood, ended: lastGood });
      await logging('alerts', telling.pass(view));
      await logging('check-ins', signing.forgetDeparted());
      await logging('state', Promise.all([signing.save(), journal.save()]));
    },
    async work() {
      if (lookout.view) await logging('chores', chores.pass(lookout.view));
    },
  };
}
