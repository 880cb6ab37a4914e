// With --verbose, a line of progress ends in its step's id. `id` is the pattern of an id, or of its start.

export const started = (id: string) => new RegExp(`\\(${id}\\S*\\) \\.\\.\\.`);
export const waiting = (id: string) => new RegExp(`\\(${id}\\S*\\): waiting`);
export const done = (id: string) => new RegExp(`\\(${id}\\S*\\): done`);

export const inOrder = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join('[^]*'));
