import { LineCounter } from 'yaml';
import type { Place } from '../errors/site-error.ts';

/** Turns offsets in `text` into lines and columns, both counted from 1. */
export function placeFinder(file: string, text: string): (offset: number) => Place {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  return (offset) => {
    const { line, col } = lines.linePos(offset);
    return { file, line, column: col };
  };
}
