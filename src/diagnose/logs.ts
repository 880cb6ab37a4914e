const STARTING = /systemd\[1\]: Starting /;
const STARTED = /systemd\[1\]: Started /;
const ENDED = /systemd\[1\]: (Stopped |.*Main process exited)/;
const RETRIED = /systemd\[1\]: .*Scheduled restart job/;
const YOUNG_MS = 60_000;

const timeOf = (line = ''): number => Date.parse(/^\d{4}-\S+/.exec(line)?.[0] ?? '');

/** The journal's lines from that time on. Older trouble may be long over. */
export function linesSince(log: string | undefined, time: number): string[] {
  return (log ?? '').split('\n').filter((line) => timeOf(line) >= time);
}

/** The lines of a unit's last run. One that has only just begun says little, so a crash before it is included. */
export function lastRun(log: string | undefined, now: number): string[] {
  const runs: string[][] = [[]];
  for (const line of (log ?? '').split('\n')) {
    // A unit that exits before it is ready is never "Started", and one that is ready at once never "Starting".
    const current = runs.at(-1) ?? [];
    const isAwaited = (): boolean => STARTING.test(current[0] ?? '') && !current.some((each) => ENDED.test(each));
    if (STARTING.test(line) || (STARTED.test(line) && !isAwaited())) runs.push([]);
    runs.at(-1)?.push(line);
  }
  const [last = [], before = []] = runs.reverse();
  const isYoung = timeOf(last[0]) > now - YOUNG_MS && !last.some((line) => ENDED.test(line));
  return isYoung && before.some((line) => RETRIED.test(line)) ? [...before, ...last] : last;
}
