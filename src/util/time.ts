export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** It reads no clock, so the planner may use it. */
export const isoTime = (ms: number): string => new Date(ms).toISOString();

/** An ISO time without its fraction. */
export const inSeconds = (time: string): string => time.replace(/\.\d+Z$/, 'Z');

/** NaN for text that is no time. */
export const parseIsoTime = (text: string): number => Date.parse(text);
