import type { CommandUnknownOpts } from '@commander-js/extra-typings';
import { WAIVERS } from '../../plan/core/waivers.ts';
import { print } from '../output/terminal.ts';

/** Every command with its whole name, such as `garboard lab up`. */
export function commandsOf(command: CommandUnknownOpts, path = command.name()): [string, CommandUnknownOpts][] {
  return [[path, command], ...command.commands.flatMap((child) => commandsOf(child, `${path} ${child.name()}`))];
}

function caseFor([path, command]: [string, CommandUnknownOpts]): string {
  const help = command.createHelp();
  help.showGlobalOptions = true;
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  const words = [
    ...command.commands.map((child) => child.name()),
    ...command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices),
  ];
  const values = options
    .filter(({ required }) => required)
    .map(({ long, short, argChoices = [] }) => {
      const choices = long === '--allow' ? WAIVERS : argChoices;
      return `${[long, short].filter(Boolean).join(' | ')}) words='${choices.join(' ')}' ;;`;
    });
  return `    '${path}')
      words='${words.join(' ')}' flags='${options.flatMap(({ long }) => long ?? []).join(' ')}'
      case $previous in ${values.join(' ')} esac ;;`;
}

/** Where it offers no word, the shell completes a file's name. */
export function completionCommand(program: CommandUnknownOpts, shell: 'bash' | 'zsh'): void {
  const commands = commandsOf(program);
  print(`${shell === 'zsh' ? 'autoload -U bashcompinit && bashcompinit\n' : ''}_garboard() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} name=garboard index words flags
  for ((index = 1; index < COMP_CWORD; index++)); do
    case "$name \${COMP_WORDS[index]}" in
      ${commands.map(([path]) => `'${path}'`).join(' | ')}) name="$name \${COMP_WORDS[index]}" ;;
    esac
  done
  case $name in
${commands.map(caseFor).join('\n')}
  esac
  [[ $current != -* ]] || words=$flags
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _garboard garboard`);
}
