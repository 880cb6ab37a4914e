import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The files that a release wrote. Never make them anew. */
export function samplesOf(release: string) {
  const pathOf = (name: string) => join(import.meta.dirname, release, name);
  const textOf = (name: string) => readFileSync(pathOf(name), 'utf8');
  return { pathOf, textOf, jsonOf: (name: string) => JSON.parse(textOf(name)) };
}

export const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** The variables that the site files refer to. */
export const ENV = { PASSWORD: 'throw-away', WEBHOOK: 'https://hooks.example.com/throw-away' };
