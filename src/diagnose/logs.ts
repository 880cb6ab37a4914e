const STARTED = /systemd\[1\]: Started /;
const ENDED = /systemd\[1\]: (Stopped |.*Main process exited)/;

/** The journal's lines from that time on. Older trouble may be long over. */
export function linesSince(log: string | undefined, time: number): string[] {
  return (log ?? '').split('\n').filter((line) => Date.parse(line.slice(0, line.indexOf(' '))) >= time);
}

/** The lines of a unit's last run. One that has only just begun says little, so a crash before it is included. */
export function lastRun(log: string | undefined): string[] {
  const runs: string[][] = [[]];
  for (const line of (log ?? '').split('\n')) {
    if (STARTED.test(line)) runs.push([]);
    runs.at(-1)?.push(line);
  }
  const [last = [], before = []] = runs.reverse();
  const isRetry = !last.some((line) => ENDED.test(line)) && before.some((line) => line.includes('Main process exited'));
  return isRetry ? [...before, ...last] : last;
}
