import { Diagnostic } from '../../errors/diagnostic.ts';
import { WrittenSecret } from '../../schema/fields/secret-fields.ts';
import { lastLines, tryExec } from '../../system/exec.ts';
import { maskLog } from '../../util/masking/mask.ts';
import { remembered } from '../../util/memo.ts';
import { decodeText, NOT_UTF8, readText } from '../../yaml/read-text.ts';
import { problemAt, type SecretSource, type SecretTree, type Tree } from '../tree/tree.ts';
import type { Environment } from './variables.ts';

/** Whose commands are run. `login`: only those of the passwords for sudo, which is all that reading a cluster needs. */
export type SecretCommands = 'all' | 'login' | 'none';

const COMMAND_SECONDS = 120;

/** Gives each secret that names a file or a command its value, or the problem that it keeps for whoever needs one. */
export async function fetchSecrets(root: Tree, env: Environment, commands: SecretCommands): Promise<void> {
  const outputs = new Map<string, Promise<string | Diagnostic>>();
  // In turn, since a command may ask for a passphrase on the terminal.
  for (const tree of secretsOf(root)) {
    const { source, place } = tree;
    if (!source) continue;
    const isWanted = commands === 'all' || (commands === 'login' && source.path.endsWith('ssh.sudoPassword'));
    if ('command' in source && !isWanted) continue;
    const text = await ('file' in source
      ? contentOf(source.file)
      : remembered(outputs, `${source.directory}\0${source.command}`, () => outputOf(source, env)));
    const value =
      typeof text === 'string' ? valueOf(text, 'file' in source ? source.file : "the command's output") : text;
    tree.secret =
      typeof value === 'string'
        ? new WrittenSecret(undefined, value)
        : new WrittenSecret(undefined, undefined, [problemAt(place, source.path, value)]);
  }
}

function secretsOf(tree: Tree): SecretTree[] {
  if (tree.kind === 'map') return [...tree.entries.values()].flatMap(secretsOf);
  if (tree.kind === 'list') return tree.items.flatMap(secretsOf);
  return tree.kind === 'secret' ? [tree] : [];
}

async function contentOf(file: string): Promise<string | Diagnostic> {
  const text = await readText(file);
  return typeof text === 'string' ? text : new Diagnostic(`${file}: ${text.message}`, 'Check the path.');
}

async function outputOf(
  { command, directory }: Extract<SecretSource, { command: string }>,
  env: Environment,
): Promise<string | Diagnostic> {
  const signal = AbortSignal.timeout(COMMAND_SECONDS * 1000);
  const fix = `Run it by hand in ${directory}. It must print the secret alone, and exit with 0.`;
  try {
    const { code, stdout, stderr } = await tryExec('/bin/sh', ['-c', command], { cwd: directory, env, signal });
    if (code === 0) return decodeText(Buffer.from(stdout));
    const said = maskLog(lastLines(stderr, 1));
    return new Diagnostic(
      `the command ${code === null ? 'was killed' : `exited with ${code}`}${said && `: ${said}`}`,
      fix,
    );
  } catch (error) {
    if (!signal.aborted) throw error;
    return new Diagnostic(`the command did not end within ${COMMAND_SECONDS} s`, fix);
  }
}

function valueOf(text: string, origin: string): string | Diagnostic {
  if (NOT_UTF8.test(text)) return new Diagnostic(`${origin} is not UTF-8 text`, 'Save it as UTF-8.');
  const [value, second] = text.split('\n').filter((line) => line.trim() !== '');
  if (value === undefined) return new Diagnostic(`${origin} is empty`, 'Put the secret in it.');
  if (second !== undefined) return new Diagnostic(`${origin} has several lines`, 'Keep only the secret in it.');
  if (value === value.trim()) return value;
  return new Diagnostic(
    `${origin} has a space before or after the secret`,
    'Remove it. If it is a part of the password, give that in a variable instead.',
  );
}
