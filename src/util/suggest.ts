/** The known word that `written` most likely stands for, if one is close. */
export function nearest(written: string, known: readonly string[]): string | undefined {
  const word = letters(written);
  let best: string | undefined;
  let fewest = Math.max(1, Math.min(3, Math.floor(word.length / 3))) + 1;
  for (const candidate of known) {
    const target = letters(candidate);
    if (Math.abs(word.length - target.length) >= fewest) continue;
    const edits = editDistance(word, target);
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  // As in `podCIDR`, `username` and `kube-apiserver`.
  return best ?? known.find((candidate) => candidate.length > 3 && word.includes(letters(candidate).replace(/s$/, '')));
}

function letters(text: string): string {
  return text.toLowerCase().replace(/[-_\s]/g, '');
}

/** Two swapped neighbours count as one edit. */
function editDistance(from: string, to: string): number {
  const table: number[][] = [];
  const at = (row: number, column: number): number => table[row]?.[column] ?? Infinity;
  for (let row = 0; row <= from.length; row++) {
    const cells = [row];
    table.push(cells);
    for (let column = 1; column <= to.length; column++) {
      const swapped = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      cells[column] = Math.min(
        at(row - 1, column) + 1,
        at(row, column - 1) + 1,
        at(row - 1, column - 1) + (from[row - 1] === to[column - 1] ? 0 : 1),
        swapped ? at(row - 2, column - 2) + 1 : Infinity,
      );
    }
  }
  return at(from.length, to.length);
}
