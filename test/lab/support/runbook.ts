import { readFileSync } from 'node:fs';

/** The shell blocks under a heading of the runbooks, so that what is documented is what is tested. */
export function runbookBlocks(heading: string) {
  const page = readFileSync(new URL('../../../docs/runbooks.md', import.meta.url), 'utf8');
  const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`)) ?? '';
  return [...section.matchAll(/```sh\n([\s\S]*?)```/g)].map(([, block]) => block);
}
