import type { Place } from '../../errors/site-error.ts';
import { placeFinder } from '../../yaml/places.ts';
import { badSource } from '../core/bad-source.ts';
import { collectionData, type Data, scalarData } from '../core/data.ts';
import { type Reading, requireText } from '../read/files.ts';
import { readYaml } from '../read/yaml.ts';

export const PRINT_AS_JSON = 'Print it again with -f json.';

const BORDER = /^\+-+\+[-+]*$/;
const HEADER = /^\|\s*(field|property)\s*\|\s*value\s*\|$/i;
const ASSIGNMENT = /^(?:export\s+)?([a-z_]\w*)\s*=\s*(.*)$/is;
const isComment = (line: string): boolean => line === '' || line.startsWith('#');

interface Row {
  name: string;
  place: Place;
  lines: string[];
}

/** The documents of a file in any form of the OpenStack client that has names: table, shell, JSON or YAML. */
export function readPrinted(file: string, text: string, reading: Reading): Data[] {
  requireText(text, placeFinder(file, text));
  const lines = text.split('\n').map((line) => line.trim());
  reading.budget.spend('values', lines.length, file);
  if (lines.some((line) => HEADER.test(line))) return readTables(file, lines, reading);
  const start = lines.findIndex((line) => !isComment(line));
  const first = lines[start] ?? '';
  if (BORDER.test(first))
    throw badSource(
      at(file, start),
      'this table does not have the columns Field and Value',
      'Use the show command instead of list.',
    );
  return ASSIGNMENT.test(first) ? [readAssignments(file, lines, reading)] : readYaml(file, text, reading);
}

const at = (file: string, index: number): Place => ({ file, line: index + 1, column: 1 });

/** What lies between tables, such as the command that printed one, is passed over. */
function readTables(file: string, lines: string[], reading: Reading): Data[] {
  const tables: Data[] = [];
  for (let index = 0; index < lines.length; index++) {
    const header = lines[index] ?? '';
    if (!HEADER.test(header)) continue;
    const place = at(file, index);
    const rows: Row[] = [];
    while (!BORDER.test(lines[++index] ?? '') || rows.length === 0) {
      const line = lines[index];
      if (line === undefined) throw badSource(place, 'this table has no closing border line', 'Copy the whole table.');
      if (isComment(line) || BORDER.test(line)) continue;
      const [, field, cell] = /^\|([^|]*)\| ?(.*)\|$/s.exec(line) ?? [];
      if (field === undefined || cell === undefined)
        throw badSource(at(file, index), 'this line is not a row of the table', PRINT_AS_JSON);
      const row = field.trim() ? undefined : rows.at(-1);
      if (row) row.lines.push(cell.trimEnd());
      else rows.push({ name: field.trim(), place: at(file, index), lines: [cell.trim()] });
    }
    const [, names = 0, values = 0] = header.split('|').map(({ length }) => length - 2);
    // The client narrows the names only when both columns are down to the same width.
    if (values <= names + 1 && rows.some((row) => row.lines.length > 1))
      throw badSource(place, 'this table is so narrow that its field names may be truncated', PRINT_AS_JSON);
    tables.push(documentOf(place, rows, (row) => cellOf(row, values, reading), reading));
  }
  return tables;
}

function cellOf({ name, place, lines }: Row, width: number, reading: Reading): Data {
  // `stack show` prints these as YAML.
  if (name === 'parameters' && !lines[0]?.startsWith('{')) {
    reading.budget.spend('values', place.line, place);
    const [data] = readYaml(place.file, '\n'.repeat(place.line - 1) + lines.join('\n'), reading);
    if (data) return data;
  }
  if (lines.length > 1 && name === 'labels')
    reading.report.add(
      'changed',
      { path: name, place },
      'the table wraps the labels over several lines, so check the spaces in long values',
    );
  const pieces = lines.map((line, index) => (isCut(line, lines[index + 1] ?? '', width) ? line : `${line} `));
  return scalarData(place, pieces.join('').trim());
}

/** Python's textwrap breaks at a space, which it drops, after a hyphen, and within a word that no line can hold. */
function isCut(line: string, next: string, width: number): boolean {
  const word = line.length - line.lastIndexOf(' ') - 1 + `${next} `.indexOf(' ');
  return line.endsWith('-') || (line.length >= width && word > width);
}

/** The client's `-f shell`, a host's /etc/sysconfig/heat-params, or plain `name=value` lines. Nothing is expanded. */
function readAssignments(file: string, lines: string[], reading: Reading): Data {
  const rows: Row[] = [];
  for (let index = 0; index < lines.length; index++) {
    if (isComment(lines[index] ?? '')) continue;
    const place = at(file, index);
    const [, name, first = ''] = ASSIGNMENT.exec(lines[index] ?? '') ?? [];
    if (!name) throw badSource(place, 'this line is not name=value', 'Give it a value, or start it with #.');
    const [quote = ''] = /^["']/.exec(first) ?? [];
    const parts: string[] = [];
    for (let line: string | undefined = first.slice(quote.length); ; line = lines[++index]) {
      if (line === undefined) throw badSource(place, 'a quote is not closed', 'Close it.');
      const end = endOfValue(line, quote);
      parts.push(end === undefined ? line : line.slice(0, end));
      if (end !== undefined) break;
    }
    rows.push({ name, place, lines: parts.map((part) => (quote === '"' ? part.replaceAll('\\"', '"') : part)) });
  }
  // From --prefix.
  const [prefix = ''] = rows.flatMap(({ name }) => /^\w+(?=cluster_(?:distro|template_id)$)/i.exec(name) ?? []);
  for (const row of rows) if (row.name.startsWith(prefix)) row.name = row.name.slice(prefix.length);
  return documentOf(at(file, 0), rows, ({ place, lines: parts }) => scalarData(place, parts.join('\n')), reading);
}

/** The client does not escape the quotes within labels, so a value ends at a quote that ends the line. */
function endOfValue(line: string, quote: string): number | undefined {
  if (!quote) return /\s#|$/.exec(line)?.index;
  return (quote === '"' ? /(?<!\\)"(?:\s+#[^"]*)?$/ : /'(?:\s+#[^']*)?$/).exec(line)?.index;
}

function documentOf(place: Place, rows: Row[], valueOf: (row: Row) => Data, { report }: Reading): Data {
  const map = new Map<string, Data>();
  for (const row of rows) {
    const earlier = map.get(row.name);
    if (earlier) report.add('dropped', { path: row.name, place: earlier.place }, 'the key is set again below');
    map.set(row.name, valueOf(row));
  }
  return collectionData(place, map);
}
