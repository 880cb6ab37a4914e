import {
  type Command,
  type CommandUnknownOpts,
  InvalidArgumentError,
  Option,
  type OptionValues,
} from '@commander-js/extra-typings';
import { parseDuration } from '../../schema/fields/duration.ts';
import type { ChangeFlags } from '../shared/carry-out.ts';
import type { SiteSource } from '../shared/site-source.ts';

export interface Definer {
  command: (name: string, description: string, example: string) => Command;
  files: () => string[];
  source: (options: Omit<SiteSource, 'files'>) => SiteSource;
}

/** The arguments of `addHelpText`. */
export const exampleOf = (words: string): ['after', string] => ['after', `\nExample:\n  garboard ${words}`];

export const collect = (value: string, earlier: string[] | undefined): string[] => [...(earlier ?? []), value];

function duration(text: string): number {
  const seconds = parseDuration(text);
  if (seconds === undefined) throw new InvalidArgumentError('Write it like 90s, 5m or 1h.');
  return seconds;
}

export function lifetime(text: string): number {
  const seconds = parseDuration(text, Number.POSITIVE_INFINITY);
  if (seconds === undefined) throw new InvalidArgumentError('Write it like 30m, 8h or 7d.');
  return seconds;
}

export function amount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

export const json = new Option('--json', 'print the result as JSON');
export const yes = new Option('-y, --yes', 'do not ask before changing anything');
export const verbose = new Option(
  '-v, --verbose',
  'show each host by itself, each new file, and the id of each step in plain progress',
);
export const allow = new Option('--allow <name>', 'accept a risk by name; may repeat').argParser(collect);
export const limit = new Option('--limit <host>', 'change only this host; may repeat').argParser(collect);
export const timeout = new Option(
  '--timeout <time>',
  'the longest wait for a unit, Node or pod, such as 10m',
).argParser(duration);

export const lockTimeout = new Option(
  '--lock-timeout <time>',
  'wait this long for another run that holds the lock, such as 10m',
).argParser(duration);
const keepKeys = [
  new Option('--keep-keys', "keep the cluster's keys in .garboard (the default, unless the variable CI is set)"),
  new Option('--no-keep-keys', 'leave no key on this machine'),
];

export const from = new Option(
  '--from <host>',
  "read the site from this host's record instead of a site file: [user@]address[:port]",
);
export const sshConfig = new Option('--ssh-config <file>', 'the OpenSSH configuration for --from');
export const identity = new Option(
  '--identity <file>',
  'an age identity that decrypts the backup; may repeat',
).argParser(collect);

/** Gives a command the flags that `carryOut` reads. */
export function changing<Args extends unknown[], Flags extends OptionValues, Globals extends OptionValues>(
  command: Command<Args, Flags, Globals>,
): Command<Args, Flags & ChangeFlags, Globals> {
  for (const option of [yes, allow, timeout, lockTimeout, ...keepKeys, verbose, json]) command.addOption(option);
  return command as Command<Args, Flags & ChangeFlags, Globals>;
}

/** Commander gives a flag to the parent wherever it stands, so a subcommand would ignore it. */
export function keepOwnFlags(parent: CommandUnknownOpts): void {
  parent.hook('preSubcommand', (_, subcommand) => {
    const isShared = (option: Option): boolean => option === json || subcommand.options.includes(option);
    const stray = parent.options.find((option) => !isShared(option) && option.attributeName() in parent.opts());
    if (stray) subcommand.error(`error: unknown option '${stray.long}'`);
  });
}

export async function finish(work: Promise<number>): Promise<void> {
  process.exitCode = await work;
}
