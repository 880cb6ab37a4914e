const FIRST_MS = 200;

/** Doubles with each failure in a row. The jitter keeps a cluster's Nodes from returning to an API server all at once. */
export const backOffMs = (failures: number, maxMs: number): number =>
  Math.min(maxMs, FIRST_MS * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
