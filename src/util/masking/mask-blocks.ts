import { isSecretFlag, isSecretName, isSecretVariable, isSwitch, MASK } from './secret-names.ts';

/** A line of YAML's block style. The text is not parsed, since it may be cut short, or lie within a log or a string. */
interface Line {
  /** The column of its first dash, or else of its text. */
  indent: number;
  /** The column of its key or value. */
  column: number;
  key: string | undefined;
  /** All that comes before the value. */
  head: string;
  value: string;
  /** The lines that are indented beneath it. */
  children: Line[];
  isHidden?: boolean;
}

// The journal puts a prefix before every line.
const LINE =
  /^((?:[^[]{0,100}\[\d+\]: )?)([ \t]*)((?:-(?: +|(?=\r?$))){0,20})(?:(["']?)([\w./-]{1,200})\4:(?:[ \t]+|(?=\r?$)))?/;
const BLOCK_SCALAR = /^[|>][\d+-]*\s*(?:#.*)?$/;
const ASSIGNMENT = /^["']?([\w.-]{1,200})=/;

/**
 * Masks the secrets that take more than a line to recognize, or to write: a `value` beside a secret `name`, the argument
 * after a secret flag, and the further lines of a value. With `byKey`, also the value of every secret key.
 */
export function maskBlocks(text: string, byKey: boolean): string {
  const lines = text.split('\n').map(lineOf);
  const filled = lines.filter((line) => line.value.trim() !== '' || line.key !== undefined || isItem(line));
  for (const siblings of nest(filled)) {
    for (const line of siblings.filter(isItem)) {
      const assignment = secretAssignment(line);
      if (assignment) hide(line, assignment);
    }
    for (const line of secretsAmong(siblings, byKey)) hide(line);
  }
  // A blank line within a masked value goes with it.
  let blanks: string[] = [];
  const shown: string[] = [];
  for (const { head, value, isHidden } of lines) {
    if (isHidden) blanks = [];
    else if ((head + value).trim() === '') blanks.push(head + value);
    else {
      for (const blank of blanks.splice(0)) shown.push(blank);
      shown.push(head + value);
    }
  }
  return [...shown, ...blanks].join('\n');
}

function lineOf(text: string): Line {
  const [head = '', , spaces = '', dashes = '', , key] = LINE.exec(text) ?? [];
  const [indent, value] = [spaces.length, text.slice(head.length)];
  return { indent, column: indent + dashes.length, key, head, value, children: [] };
}

/** Fills in each line's children, and returns every list of siblings. The keys of `- name: x` are siblings of that line. */
function nest(lines: Line[]): Line[][] {
  const top: Line[] = [];
  const open: Line[] = [];
  const holds = (parent: Line, line: Line): boolean =>
    line.indent > (parent.key === undefined ? parent.indent : parent.column) ||
    // A list need not be indented beneath its key.
    (parent.key !== undefined && parent.value.trim() === '' && line.indent === parent.column && isItem(line));
  for (const line of lines) {
    for (let parent = open.at(-1); parent && !holds(parent, line); parent = open.at(-1)) open.pop();
    (open.at(-1)?.children ?? top).push(line);
    open.push(line);
  }
  return [top, ...lines.map(({ children }) => children)];
}

const isItem = ({ indent, column }: Line): boolean => column > indent;

/** Without its quotes, a comment, or JSON's comma. */
const wordOf = ({ value }: Line): string => /^["']?([^"',#]*)/.exec(value)?.[1]?.trim() ?? '';

function secretsAmong(siblings: Line[], byKey: boolean): Line[] {
  const maps: Line[][] = [];
  for (const line of siblings) {
    if (isItem(line) || line.key === undefined || maps.length === 0) maps.push([]);
    maps.at(-1)?.push(line);
  }
  const isNamed = (map: Line[]): boolean =>
    map.some((line) => /^(?:name|key)$/i.test(line.key ?? '') && isSecretVariable(wordOf(line)));
  return [
    ...maps.filter(isNamed).flatMap((map) => map.filter(isValue)),
    ...siblings.filter((line, index) => isSecretArgument(line, siblings[index - 1])),
    ...siblings.flatMap((line) => (isSecretName(line.key ?? '') ? secretsUnder(line, byKey) : [])),
  ];
}

const isValue = ({ key = '' }: Line): boolean => /^values?$/i.test(key);

function isSecretArgument(line: Line, previous: Line | undefined): boolean {
  if (!isItem(line)) return false;
  if (previous && isItem(previous) && isSecretFlag(previous.value.trim().replace(/^["']|["']$/g, '')))
    return !/^--[a-z]/.test(wordOf(line));
  return BLOCK_SCALAR.test(line.value) && secretAssignment(line.children[0]) !== undefined;
}

/** The `NAME=` with which the line's text begins, if that names a secret. */
function secretAssignment(line: Line | undefined): string | undefined {
  const [assignment, name = ''] = (line?.key === undefined && ASSIGNMENT.exec(line?.value ?? '')) || [];
  return isSecretName(name) ? assignment : undefined;
}

/** A map beneath such a key mostly says where the secret is kept, as in a volume's `secret`, and so it stays. */
function secretsUnder(line: Line, byKey: boolean): Line[] {
  const { value, children } = line;
  if (value.trim() !== '') return byKey || BLOCK_SCALAR.test(value) ? [line] : [];
  return children.some(({ key }) => key !== undefined)
    ? children.filter(isValue)
    : children.slice(0, 1).map(() => line);
}

/** `kept` is the start of the value, which stays. */
function hide(line: Line, kept = ''): void {
  const value = line.value.slice(kept.length).trim();
  if (line.isHidden || isSwitch(value.replace(/["',]/g, '')) || (value === '' && line.children.length === 0)) return;
  line.value = `${line.head.endsWith(' ') ? '' : ' '}${kept}${MASK}`;
  const rest = [...line.children];
  for (let child = rest.pop(); child; child = rest.pop()) {
    if (child.isHidden) continue;
    child.isHidden = true;
    for (const inner of child.children) rest.push(inner);
  }
}
