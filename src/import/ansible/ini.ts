import type { Place } from '../../errors/site-error.ts';
import { badSource } from '../core/bad-source.ts';
import { checkedName, type Data, isScalar, scalarData } from '../core/data.ts';
import { type Reading, requireText } from '../read/files.ts';
import { splitWords } from '../read/words.ts';
import type { Group, Inventory, Vars } from './inventory.ts';
import { parseLiteral } from './literal.ts';

const SECTION = /^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$/s;
const CHILD = /^([^:\]\s]+)\s*(?:#.*)?$/s;
const SECTION_FIX = 'Write [group], [group:children] or [group:vars], with no spaces.';

// No message repeats a line, which may hold a password.
export function readIni(file: string, text: string, inventory: Inventory, reading: Reading): void {
  const defined = new Set([...inventory.groups.keys(), 'all', 'ungrouped']);
  const mentioned = new Map<string, [Place, how: string]>();
  let group = inventory.group('ungrouped', { file, line: 1, column: 1 });
  let kind = 'hosts';

  for (const [index, written] of text.split('\n').entries()) {
    const line = written.trim();
    // Ansible lets a comment be in any encoding.
    if (line === '' || (/^[#;]/.test(line) && !line.includes('\0'))) continue;
    const place = { file, line: index + 1, column: 1 };
    requireText(line, () => place);
    const [, name, type = 'hosts'] = SECTION.exec(line) ?? [];
    if (name !== undefined) {
      if (!['hosts', 'children', 'vars'].includes(type))
        throw badSource(place, `unknown section type ${type}`, SECTION_FIX);
      [group, kind] = [inventory.group(name, place), type];
      if (kind !== 'vars') defined.add(name);
      else if (!mentioned.has(name)) mentioned.set(name, [place, 'has variables']);
    } else if (line.startsWith('[') && line.endsWith(']')) {
      throw badSource(place, 'this is not a valid section', SECTION_FIX);
    } else if (kind === 'vars') {
      const pair = splitPair(line);
      if (!pair) throw badSource(place, 'this line is not name=value', 'Keep each variable on one line, with an =.');
      inventory.setVariable(group, pair[0].trim(), commentedValueOf(pair[1].trim(), place, reading));
    } else if (kind === 'children') {
      const [, child] = CHILD.exec(line) ?? [];
      if (!child) throw badSource(place, 'this line is not the name of a group', 'List one group on each line.');
      inventory.addChild(group, inventory.group(child, place));
      if (!mentioned.has(child)) mentioned.set(child, [place, `is a child of ${group.name}`]);
    } else {
      readHostLine(line, place, group, inventory, reading);
    }
  }
  for (const [name, [place, how]] of mentioned) {
    if (defined.has(name)) continue;
    throw badSource(place, `the group ${name} ${how}, but is never defined`, `Add a section [${name}], even if empty.`);
  }
}

function readHostLine(line: string, place: Place, group: Group, inventory: Inventory, reading: Reading): void {
  const words = splitWords(line);
  if (!words) throw badSource(place, 'a quote is not closed, or the line ends in \\', 'Keep each host on one line.');
  const [pattern = '', ...assignments] = words;
  if (pattern === '---' || /[^:]:$/.test(pattern))
    throw badSource(
      place,
      'this looks like YAML, in a file that is read as INI',
      'Rename the file so that it ends in .yml.',
    );
  const vars: Vars = new Map();
  for (const [index, word] of assignments.entries()) {
    const pair = splitPair(word);
    const fix = 'Quote a value that contains spaces, and put no space around =.';
    if (!pair) throw badSource(place, `word ${index + 2} of this host's line is not name=value`, fix);
    vars.set(checkedName(pair[0], place), valueOf(pair[1], place, reading));
  }
  inventory.addHosts(group, pattern, vars, place);
}

function splitPair(text: string): [string, string] | undefined {
  const at = text.indexOf('=');
  return at < 0 ? undefined : [text.slice(0, at), text.slice(at + 1)];
}

/** Ansible keeps a comment in a value that is no literal. Nobody means that, so the text that is imported has none. */
function commentedValueOf(text: string, place: Place, reading: Reading): Data {
  const data = valueOf(text, place, reading);
  const [before = ''] = text.split(/\s[#;]/, 1);
  const isInQuotes = /["']/.test(before.replace(/"[^"]*"|'[^']*'/g, ''));
  if (data.text !== text || before === text || isInQuotes) return data;
  const meant = valueOf(before.trim(), place, reading);
  return scalarData(place, text, isScalar(meant) ? meant.text : before);
}

const valueOf = (text: string, place: Place, { budget }: Reading): Data =>
  parseLiteral(text, place, budget, 'python') ?? scalarData(place, text);
