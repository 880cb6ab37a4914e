export const EXIT = { done: 0, failed: 1, changesPending: 2, invalid: 3, refused: 4, locked: 5 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];
