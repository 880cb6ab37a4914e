import { badSource } from '../core/bad-source.ts';
import { checkedSize } from '../core/data.ts';
import { placeholder } from '../core/placeholders.ts';
import { type Reading, readSource, requireText } from './files.ts';
import type { Job } from './job.ts';

const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_]\w*)\s*=(.*)$/s;
const REFERENCE = /\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?[-=]([^${}\n]*))?\})/g;

/** `NAME=value` lines. Later files win, and a value may use the names above it. */
export async function readEnvFiles(files: string[], reading: Reading): Promise<Map<string, string>> {
  const env = new Map<string, string>();
  for (const file of files) {
    for (const [index, line] of (await readSource(file, reading)).split('\n').entries()) {
      const place = { file, line: index + 1, column: 1 };
      if (/^\s*(#|$)/.test(line)) continue;
      requireText(line, () => place);
      const [, name, written = ''] = ASSIGNMENT.exec(line.trim()) ?? [];
      if (!name) throw badSource(place, 'this line is not NAME=value', 'Give it a value, or start it with #.');
      const [, quote, quoted] = /^(["'])(.*?)\1(?:\s+#.*)?$/s.exec(written.trim()) ?? [];
      const value = quoted ?? written.replace(/\s#.*/s, '').trim();
      env.set(name, quote === "'" ? value : expandVariables(file, value, { ...reading, env }));
    }
  }
  return env;
}

/** As envsubst does, on the text before it is parsed. A name with no value stays a variable of the site file. */
export function expandVariables(file: string, text: string, job: Reading & Pick<Job, 'env'>): string {
  const place = { file, line: 1, column: 1 };
  let size = text.length;
  return text.replace(REFERENCE, (_, bare?: string, braced?: string, fallback?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return '$';
    const given = job.env.get(name);
    if (!given && fallback !== undefined) {
      job.report.add('changed', { path: `\${${name}}` }, 'no --env-file sets it, so its default is used');
      return fallback;
    }
    const value = given ?? placeholder(name);
    size = checkedSize(size + value.length, place);
    job.budget.spend('bytes', value.length, file);
    return value;
  });
}
