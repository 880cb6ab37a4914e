// A variable travels between two noncharacters, so that it is never confused with a source's own `${`.
const PLACEHOLDER = /\uFDD0(\w+)\uFDD1/g;

export const placeholder = (name: string): string => `\uFDD0${name}\uFDD1`;

export const variablesIn = (text: string): string[] =>
  text.includes('\uFDD0') ? [...text.matchAll(PLACEHOLDER)].map(([, name = '']) => name) : [];

export const hasVariable = (text: string): boolean => variablesIn(text).length > 0;

export const withReferences = (text: string): string => text.replace(PLACEHOLDER, (_, name: string) => `\${${name}}`);

/** As a site file must spell it. A `$` before a variable would escape it, so it is written as a default. */
export const asSiteText = (text: string): string =>
  withReferences(text.replaceAll('${', () => '$${').replaceAll('$\uFDD0', () => '${DOLLAR_SIGN:-$}\uFDD0'));
