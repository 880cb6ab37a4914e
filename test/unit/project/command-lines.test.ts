import { CommanderError } from '@commander-js/extra-typings';
import { split } from 'shlex';
import { expect, test } from 'vitest';
import { buildProgram } from '../../../src/cli/program.ts';
import { IMPORT_FORMATS } from '../../../src/import/formats.ts';
import { requestOf } from '../../../src/operations/options.ts';
import { PAGES, readPage, SAMPLES, type Sample, samplesIn } from './samples.ts';

const COMMANDS = buildProgram().commands;
const isCommand = (word: string) => COMMANDS.some((command) => command.name() === word);

/** Values for the placeholders that stand where a flag or argument does not take just any text. */
const PLACEHOLDERS = { SHELL: 'bash', TIME: '1h', FORMAT: 'kubespray', N: '1', WHAT: 'ca' };
/** Blocks that hold output or a program, where the word "garboard" seldom starts a command. */
const OUTPUT = ['text', 'json', 'ts', 'diff'];

const QUOTED = String.raw`'[^']*'|"(?:\\.|[^"\\])*"`;
/** The program's name, and its words up to a redirection, a comment or the end of the command. */
const CALL = new RegExp(
  String.raw`(?<![\w./-])(?:[\w.-]*/)*garboard((?: +(?!#|\d>)(?:${QUOTED}|\$\([^)]*\)|[^\s'"|&;<>()\x60])+)+)`,
  'g',
);

/** The words after `garboard`, for each command line of a sample. */
function callsIn({ form, language, text }: Sample): string[] {
  const lines = text
    .replace(/\\\n/g, ' ')
    .replace(/\$\{\{.*?\}\}/g, 'VALUE')
    .split('\n');
  const calls = lines.flatMap((line) => {
    const isOutput = OUTPUT.includes(language) || (language === 'console' && !line.startsWith('$ '));
    const commentAt = line.replace(new RegExp(QUOTED, 'g'), (quoted) => '_'.repeat(quoted.length)).search(/(^| )#/);
    return [...line.matchAll(CALL)].flatMap(({ 1: words, index }) => {
      const [first] = words.trim().split(' ');
      const isProse = isOutput || (commentAt >= 0 && index > commentAt);
      // A sentence may have garboard as its subject, and a diagram as a box.
      if (isProse) return isCommand(first) && /(^|[#"$]) *$/.test(line.slice(0, index)) ? words.trim() : [];
      return /^[\w-]/.test(first) ? words.trim() : [];
    });
  });
  return form === 'inline' && calls.length === 0 ? shortCallIn(text) : calls;
}

/** Prose leaves the program's name out, as in `apply --allow adopt`, or gives only the waiver. */
function shortCallIn(text: string): string[] {
  if (text.startsWith('--allow ')) return text === '--allow NAME' ? [] : [`apply ${text}`];
  const [first, second] = text.split(' ');
  // These are also the names of other programs.
  const subcommands = COMMANDS.find((command) => command.name() === first)?.commands ?? [];
  const isOther =
    first === 'kubectl' ||
    (['openstack', 'etcd'].includes(first) && !subcommands.some((each) => each.name() === second));
  if (!isCommand(first) || isOther || !/^(--\w|[a-zA-Z][\w=.-]*$)/.test(second ?? '')) return [];
  return [...`garboard ${text.replace(/[[\]]/g, '')}`.matchAll(CALL)].map(([, words]) => words.trim());
}

const PARSED = Symbol('parsed');

/** Runs the real parser, and stops it before the command's action. Prose may name a command without its arguments. */
async function faultOf(call: string, isMention: boolean, program = buildProgram()): Promise<string | undefined> {
  const words = split(call.replace(/\$\([^)]*\)/g, 'VALUE')).map((word) => PLACEHOLDERS[word] ?? word);
  const silence = (command) => {
    command.configureOutput({ writeOut: () => {}, writeErr: () => {} });
    command.commands.forEach(silence);
  };
  silence(program);
  program.hook('preAction', (_, command) => {
    const { allow = [], output } = command.opts();
    requestOf({ site: undefined }, { allow });
    if (command.name() === 'import' && !IMPORT_FORMATS.includes(command.args[0])) throw new Error('unknown format');
    if (['backup', 'bundle'].includes(command.name()) && !output && !isMention) throw new Error('--output is required');
    throw PARSED;
  });
  try {
    await program.parseAsync(words, { from: 'user' });
    return 'no command was reached';
  } catch (error) {
    if (error === PARSED) return undefined;
    if (!(error instanceof CommanderError)) return error.message;
    const isIncomplete = /^commander\.(missingArgument|optionMissingArgument|help)$/.test(error.code);
    return error.exitCode === 0 || (isMention && isIncomplete) ? undefined : error.message;
  }
}

async function faultsOf(samples: Sample[], build = buildProgram): Promise<string[]> {
  const faults: string[] = [];
  for (const sample of samples)
    for (const call of callsIn(sample)) {
      const fault = await faultOf(call, sample.form === 'inline', build());
      if (fault) faults.push(`${sample.place}: garboard ${call}: ${fault}`);
    }
  return faults;
}

test('every command line in the docs is one that garboard takes', async () => {
  expect(await faultsOf(SAMPLES)).toEqual([]);
});

test.each(PAGES)('no command line of %s is passed over', (page) => {
  // This count knows nothing of blocks, so it also finds a command line that is not marked as code.
  const names = COMMANDS.map((command) => command.name()).join('|');
  const written = readPage(page).match(new RegExp(`(?<=^ *|\`|\\$ |run: )garboard (${names})(?![\\w-])`, 'gm')) ?? [];
  const found = SAMPLES.filter(({ place, text }) => place.startsWith(`${page}:`) && text.includes('garboard '))
    .flatMap(callsIn)
    .map((call) => `garboard ${call.split(' ')[0]}`);
  const count = (list: string[], call: string) => list.filter((each) => each === call).length;
  expect(written.filter((call) => count(found, call) < count(written, call))).toEqual([]);
});

test.each([
  ['a command', 'Run:\n\n    garboard aply\n', 'unknown command'],
  ['a flag', '```sh\nsudo garboard/garboard plan --yes > out\n```', "unknown option '--yes'"],
  ['a flag on a continued line', '```sh\ngarboard plan \\\n  --yes\n```', "unknown option '--yes'"],
  ['a flag in a list', '1. Run:\n\n   ```console\n   $ garboard plan --yes\n   ```', "unknown option '--yes'"],
  ['a flag in a workflow', '```yaml\njobs:\n  a:\n    steps:\n      - run: garboard plan --yes\n```', 'unknown option'],
  ['a second command', '```sh\ngarboard plan && garboard apply now\n```', 'too many arguments'],
  ['a missing argument', 'Run:\n\n    garboard restore\n', 'missing required argument'],
  ['a missing output', 'Run:\n\n    garboard backup\n', '--output is required'],
  ['a choice', 'Run `garboard rotate\neverything`.', 'Allowed choices'],
  ['a format', 'Run `garboard import kops a.yaml`.', 'unknown format'],
  ['a waiver', 'Run `garboard apply --allow everything`.', 'everything'],
  ['a waiver by itself', 'Add `--allow everything`.', 'everything'],
  ['a line without the name', 'Run `maintain w1 --hold --release`.', 'cannot be used with'],
])('the check finds a mistake in %s', async (_, markdown, fault) => {
  expect(await faultsOf(samplesIn(markdown))).toEqual([expect.stringContaining(fault)]);
});

test('the words after -- are left to the other program', async () => {
  const build = () => {
    const program = buildProgram();
    program.command('wrap').argument('[words...]').action(expect.unreachable);
    return program;
  };
  const faults = (line: string) => faultsOf(samplesIn(`Run:\n\n    garboard wrap ${line}\n`), build);
  expect(await faults('-- get pods --all-namespaces --allow everything')).toEqual([]);
  expect(await faults('--all-namespaces -- get pods')).toEqual([expect.stringContaining('unknown option')]);
});
