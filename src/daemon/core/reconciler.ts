import { messageOf } from '../../errors/error.ts';
import { backOffMs } from './back-off.ts';
import { log, logChange } from './log.ts';

const MAX_BACK_OFF_MS = 5000;

export interface Reconciler {
  /** Has the work done once more. Calls that come while it runs share the next run. */
  trigger: () => void;
  /** The same, and settles with that run. */
  run: () => Promise<void>;
  /** Why the last run failed, if it did. */
  error: () => string | undefined;
}

/** Runs one piece of work at a time, and again with back-off for as long as it fails. */
export function reconciler(name: string, work: () => Promise<void>): Reconciler {
  let current: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  let retry: NodeJS.Timeout | undefined;
  let failures = 0;
  let error: string | undefined;

  async function attempt(): Promise<void> {
    next = undefined;
    clearTimeout(retry);
    try {
      await work();
    } catch (cause) {
      error = messageOf(cause);
      logChange(name, `failed, and will try again: ${error}`);
      retry = setTimeout(trigger, backOffMs(++failures, MAX_BACK_OFF_MS));
      throw cause;
    }
    if (error) log(name, 'works again');
    [failures, error] = [0, undefined];
  }

  function run(): Promise<void> {
    if (!next) {
      next = current.then(attempt);
      current = next.catch(() => {});
    }
    return next;
  }

  const trigger = (): void => void run().catch(() => {});
  return { trigger, run, error: () => error };
}
