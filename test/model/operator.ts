import type { Backup } from '../../src/backup/opened.ts';
import { type Result, Scenario } from './scenario.ts';

/** The garboard commands in a piece of advice, as someone would copy them. */
export const commandsIn = (advice: string): string[] =>
  advice.match(
    /garboard (apply|restore|recover|etcd defrag|rotate [\w-]+|maintain [\w ]+ --release)( --(allow|member) [\w=-]+)*/g,
  ) ?? [];

export function runCommandLine(scenario: Scenario, line: string, backup: Backup): Promise<Result> {
  const words = line.split(' ').slice(1);
  const valuesOf = (flag: string) => words.filter((_word, index) => words[index - 1] === flag);
  const options = { allow: valuesOf('--allow'), members: valuesOf('--member') };
  const commands = {
    apply: () => scenario.apply(options),
    restore: () => scenario.restore(backup, options),
    recover: () => scenario.recover(options),
    etcd: () => scenario.defragment(options),
    rotate: () => scenario.rotate(words[1], options),
    maintain: () => scenario.maintain({ hosts: words.slice(1, -1), release: true }, options),
  };
  return commands[words[0]]();
}
