import { stringify } from 'yaml';
import { Random } from '../model/histories/random.ts';

/** Each is tried after `=` in a section of variables. */
export const INI_VALUES = String.raw`plain
two words
True
true
None
yes
7
-7
- 7
007
00
1_000
1__0
0x1F
0o17
0b101
3.10
.5
5.
1e3
1.2.3
192.0.2.1
192.0.2.0/24
'single'
"double"
'3.10'
'a' 'b'
'''triple'''
u'text'
r'a\tb'
'a\tb\x41\u00e9\101\q'
'C:\users'
'open
it's
'x' # comment
plain # comment
7 # comment
a=b=c
[1, 'a', [True, None],]
[a, b]
[]
[,]
(1)
(1, 2)
()
1,2
1,
{'a': 1, 'b': {'c': ['d']},}
{"a": true}
{'a' 1}
{1: 2}
{{ other }}
"{{ other }}"
[{{ other }}]
žluťoučký
`.split('\n');

const HOST_VALUES =
  String.raw`plain "two words" '1' 1 True "{'x':'y'}" '["a", "b"]' a\ b "a\"b" "a\b" a#b "a#b" a"b c"d '' "'7'" 3.10`.match(
    /(?:\\.|"(?:\\.|[^"])*"|'[^']*'|\S)+/g,
  );

const YAML_VALUES =
  String.raw`plain; yes; No; y; on; ~; 0644; 089; 1_000; 0x1F; 1.50; 1e3; 1.0e+3; "7"; 'true'; [a, 1]; { a: { b: off } }; "{{ other }}"; !!str 5; -3; 192.0.2.1`.split(
    '; ',
  );

const PATTERNS = [
  'h1',
  'h2',
  'h3',
  'h[1:4]',
  'h[08:11]',
  'k[a:c]',
  's[1:7:3]',
  'r[1:2]-[x:y].test',
  'h[:2]',
  'none[3:1]',
  'h1:2201',
  'p[1:2]:2202',
  '192.0.2.[1:3]',
  '[2001:db8::1]:2203',
  '2001:db8::2',
  'Mixed_Case',
  'z[y:B]',
];
const NAMES = ['a', 'b', 'c', 'd'];

/** A folder's files: an INI inventory, a YAML one that shares its hosts and groups, and files of variables. */
export function generatedInventory(seed: number): Record<string, string> {
  const random = new Random(seed);
  const some = <Item>(most: number, make: () => Item) => Array.from({ length: random.below(most + 1) }, make);
  const shuffled = <Item>(items: Item[]) =>
    items
      .map((item) => ({ item, rank: random.below(1000) }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ item }) => item);
  // A group is a child only of those before it, so there is no cycle.
  const groups = shuffled(['web', 'db', 'east', 'West', 'edge-1', 'g2', 'g10', 'zone_a']);
  const below = (group: string) => groups.slice(groups.indexOf(group) + 1).filter(() => random.oneIn(4));
  const hostLine = () =>
    [random.pick(PATTERNS), ...some(3, () => `${random.pick(NAMES)}=${random.pick(HOST_VALUES)}`)].join(
      random.pick([' ', '\t', '  ']),
    );
  const varLine = () =>
    random.oneIn(8)
      ? `ansible_group_priority=${random.below(3)}`
      : `${random.pick(NAMES)}${random.pick(['=', ' = '])}${random.pick(INI_VALUES)}`;
  const sections = groups.flatMap((group) => [
    [`[${group}]${random.pick(['', ' # note'])}`, ...some(3, hostLine)],
    [`[${group}:children]`, '; note', ...below(group)],
    [`[${group}:vars]`, ...some(3, varLine)],
  ]);
  // Ansible loses a child whose variables come between its mention and its definition.
  const isVars = ([title]: string[]) => title.endsWith(':vars]');
  const ini = [
    some(2, hostLine),
    ...shuffled(sections.filter((each) => !isVars(each))),
    ['[all:vars]', varLine()],
    ...shuffled(sections.filter(isVars)),
  ];

  const vars = (indent: string) =>
    NAMES.filter(() => random.oneIn(3))
      .map((name) => `${indent}${name}: ${random.pick(YAML_VALUES)}\n`)
      .join('');
  const yamlGroup = (group: string, indent: string): string =>
    `${indent}${group}:\n${indent}  vars:\n${vars(`${indent}    `)}${indent}  hosts:\n` +
    [...new Set(some(2, () => random.pick(PATTERNS)))]
      .map((pattern) => `${indent}    ${stringify(pattern).trim()}:\n${vars(`${indent}      `)}`)
      .join('') +
    `${indent}  children:\n${(indent.length < 8 ? below(group) : []).map((child) => yamlGroup(child, `${indent}    `)).join('')}`;

  const files = {
    '1-hosts': `${ini.flat().join('\n')}\n`,
    '2-more.yml': ['all', ...groups.filter(() => random.oneIn(3))].map((group) => yamlGroup(group, '')).join(''),
  };
  const owners = [
    ...['all', 'ungrouped', ...groups].map((name) => `group_vars/${name}`),
    ...['h1', 'h2', 'ka'].map((name) => `host_vars/${name}`),
  ];
  for (const owner of owners.filter(() => random.oneIn(3)))
    for (const ending of random.pick([[''], ['.yml'], ['.yml', '.yaml'], ['/1.yml', '/2', '/3.txt', '/deep/er.yaml']]))
      files[owner + ending] = `---\n${vars('')}`;
  return files;
}
