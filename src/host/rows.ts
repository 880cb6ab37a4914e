export type Rows = (tag: string) => string[][];

/** What the scripts' `report` printed. `texts` joins each row's fields again, for one that is any text. */
export function rowsOf(output: string): { rows: Rows; texts: (tag: string) => string[] } {
  const all = output.split('\0').map((row) => row.split('\t'));
  const rows: Rows = (tag) => all.filter(([first]) => first === tag).map((row) => row.slice(1));
  return { rows, texts: (tag) => rows(tag).map((fields) => fields.join('\t')) };
}
