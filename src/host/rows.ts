import { remembered } from '../util/memo.ts';

export type Rows = (tag: string) => string[][];

/** What the scripts' `report` printed. `texts` joins each row's fields again, for one that is any text. */
export function rowsOf(output: string): { rows: Rows; texts: (tag: string) => string[] } {
  const byTag = new Map<string, string[][]>();
  for (const [tag = '', ...fields] of output.split('\0').map((row) => row.split('\t')))
    remembered(byTag, tag, () => []).push(fields);
  const rows: Rows = (tag) => [...(byTag.get(tag) ?? [])];
  return { rows, texts: (tag) => rows(tag).map((fields) => fields.join('\t')) };
}
