import { BadEdit, shown } from './bad-edit.ts';

/** A name, or the index of an item. */
export type Step = string | number;

const NAME = String.raw`(?:[^.[\]\\\s\p{C}]|\\\.)+`;
const INDEX = String.raw`\[(?:\d{1,9}|-[1-9]\d{0,8})\]`;
const KEY = new RegExp(String.raw`^${NAME}(?:\.${NAME}|\.?${INDEX})*$`, 'u');
const STEP = new RegExp(`${NAME}|${INDEX}`, 'gu');
const MAX_LENGTH = 500;

export function parseKey(key: string): Step[] {
  if (key.length > MAX_LENGTH || !KEY.test(key)) {
    const fix = String.raw`Write it as in logging.verbosity, clusterDNS[0] or evictionHard.memory\.available.`;
    throw new BadEdit(`the key ${shown(key)} is malformed`, fix);
  }
  return (key.match(STEP) ?? []).map((step) =>
    step.startsWith('[') ? Number(step.slice(1, -1)) : step.replaceAll('\\.', '.'),
  );
}

/** For messages. It is also a valid key, since dots within a map's key need no escape. */
export function keyOf(path: readonly Step[]): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : at > 0 ? `.${step}` : step)).join('');
}
