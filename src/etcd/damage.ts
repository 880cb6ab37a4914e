import type { EtcdDamage } from '../cluster/observed.ts';

const EXIT = /Main process exited/;
const DIFFERS = /found data inconsistency with peers/;
const PANIC = /^panic: |^fatal error: fault|^unexpected fault address|"level":"panic"/;
const FATAL_ON_DATA = /"level":"fatal".*(\bwal|snap|bolt|backend|database|crc|checksum|mvcc|unmarshal)/i;
/** New data would meet the same end. */
const FAULT_OF_HOST =
  /no space left|disk quota|permission denied|read-only file system|input\/output error|too many open files|cannot allocate|out of memory|already (in use|locked)/i;
const EVIDENCE_CHARACTERS = 300;

/** Whether etcd's last two runs both ended because of its data. One crash may be chance. */
export function damageIn(lastWords: string[]): EtcdDamage | undefined {
  const runs: string[][] = [[]];
  for (const line of lastWords) {
    if (EXIT.test(line)) runs.push([]);
    else runs.at(-1)?.push(line.replace(/,"stacktrace":.*/, ''));
  }
  const [before, last] = runs.slice(-3, -1).map(damageOfRun);
  return before && last;
}

function damageOfRun(lines: string[]): EtcdDamage | undefined {
  if (lines.some((line) => FAULT_OF_HOST.test(line))) return undefined;
  const sign = lines.find((line) => [DIFFERS, PANIC, FATAL_ON_DATA].some((pattern) => pattern.test(line)));
  if (!sign) return undefined;
  const evidence = sign.replace(/^\{.*?"msg":/, '').slice(0, EVIDENCE_CHARACTERS);
  return { kind: DIFFERS.test(sign) ? 'differs' : 'unreadable', evidence };
}
