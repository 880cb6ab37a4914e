/** It reads no clock, so the planner may use it. */
export const isoTime = (ms: number): string => new Date(ms).toISOString();
