import { execFileSync } from 'node:child_process';
import { split } from 'shlex';
import { expect, test, vi } from 'vitest';
import { commandsOf, completionCommand } from '../../../src/cli/commands/completion.ts';
import { buildProgram } from '../../../src/cli/program.ts';
import { WAIVERS } from '../../../src/plan/core/waivers.ts';

const PATHS = commandsOf(buildProgram()).map(([path]) => path);

// A line that goes from this file, or changes, breaks somebody's script.
test('the commands, their flags and the waivers are pinned', async () => {
  const lines = commandsOf(buildProgram()).flatMap(([path, command]) => [
    [
      path,
      ...command.registeredArguments.map((each) => `${each.name().toUpperCase()}${each.variadic ? '...' : ''}`),
    ].join(' '),
    ...command.options.map(({ flags }) => `${path} ${flags}`),
  ]);
  await expect(`${[...lines, ...WAIVERS.map((name) => `--allow ${name}`)].sort().join('\n')}\n`).toMatchFileSnapshot(
    'golden/commands.txt',
  );
});

test.each(PATHS.slice(1))('the help of %s has an example that the command takes', async (path) => {
  const program = buildProgram();
  const ran: string[] = [];
  let help = '';
  for (const [name, command] of commandsOf(program).slice(1)) {
    command.action(() => void ran.push(name));
    if (name === path) command.configureOutput({ writeOut: (text) => void (help += text) }).outputHelp();
  }
  const [, example = ''] = /^Example:\n {2}garboard ([^>|\n]*)/m.exec(help) ?? [];
  await program.parseAsync(split(example), { from: 'user' });
  expect(ran).toEqual([expect.stringMatching(new RegExp(`^${path}`))]);
});

test.each([
  ['garboard re', 'restore recover reset'],
  ['garboard -f lab.yaml lab d', 'disk down'],
  ['garboard apply --ti', '--timeline --timeout'],
  ['garboard apply --allow remove-', 'remove-host remove-role'],
  ['garboard backup verify --id', '--identity'],
  ['garboard completion ', 'bash zsh'],
  ['garboard lab -f ', ''],
])('bash completes "%s" with "%s"', (line, offered) => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  completionCommand(buildProgram(), 'bash');
  const script = write.mock.calls.map(([text]) => text).join('');
  write.mockRestore();
  const trial = `${script}\nCOMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _garboard; echo "\${COMPREPLY[*]}"`;
  expect(execFileSync('bash', ['-c', trial, 'bash', ...line.split(' ')], { encoding: 'utf8' }).trim()).toBe(offered);
});
