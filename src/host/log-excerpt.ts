const LINES = 15;
const LINES_BEFORE_CRASH = 4;
const CRASH = /^(panic: |fatal error: |unexpected fault address)/;
/** What Go prints after a crash: goroutines, calls, their files, and registers. */
const STACK_DUMP = /^(\s|$|goroutine \d|created by |\.\.\.|[\w./*()[\]@-]+\(.*\)$|\w{2,6} +0x[\da-f]+$)/;

/** The end of a unit's log. After a crash it is the cause that matters, and not the end of the stack dump. */
export function excerptOf(log: string): string {
  const all = log.trimEnd().split('\n');
  if (!all.some((line) => CRASH.test(line))) return all.slice(-LINES).join('\n');
  const lines = all.filter((line) => !STACK_DUMP.test(line));
  const start = Math.max(0, lines.findLastIndex((line) => CRASH.test(line)) - LINES_BEFORE_CRASH);
  const [crash, end] = [lines.slice(start, start + LINES), lines.slice(start + LINES).slice(-LINES)];
  return [...crash, ...(end.length > 0 ? ['...', ...end] : [])].join('\n');
}
