import { expect } from 'vitest';

/** Matches a text that has all these facts, such as a path, a key or a command, in any order and any wording. */
export const naming = (...facts: string[]) =>
  expect.stringMatching(
    new RegExp(facts.map((fact) => `(?=[^]*${fact.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')})`).join('')),
  );

/** For `toMatchObject`: an error with this code, whose message has these facts. */
export const failure = (code: string, ...facts: string[]) => ({ code, message: naming(...facts) });
