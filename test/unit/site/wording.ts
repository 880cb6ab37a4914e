import { expect } from 'vitest';

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
const lookingFor = (facts: string[]) => facts.map((fact) => `(?=.*${literal(fact)})`).join('');

/** Matches a message by the values that it names, whatever its wording. */
export const naming = (...facts: string[]) => expect.stringMatching(new RegExp(`^${lookingFor(facts)}`, 's'));

/** Matches a printed problem by its place, such as `site.yaml:8:8: api.port`, and by the values that it names. */
export const problem = (place: string, ...facts: string[]) =>
  expect.stringMatching(new RegExp(`^${literal(place)}: ${lookingFor(facts)}`, 's'));

/** For a golden file, which pins the wording: the title of each case, and what the user is told. */
export async function transcriptOf<Case>(cases: readonly Case[], tell: (each: Case) => Promise<[string, string]>) {
  const entries: string[] = [];
  for (const each of cases) {
    const [title, told] = await tell(each);
    entries.push(`> ${title.trim().replaceAll('\n', '\\n').slice(0, 160).trim()}\n${told}\n`);
  }
  return entries.join('\n');
}
