import { MEBIBYTE } from '../util/bytes.ts';

export const MAX_MEBIBYTES = 8;
export const MAX_BYTES = MAX_MEBIBYTES * MEBIBYTE;

/** Bounds the parser's memory, which a file of one-character values would exhaust well within MAX_BYTES. */
export const MAX_TOKENS = 1_500_000;

export const MAX_DEPTH = 32;

export const MAX_ALIASES = 100_000;
