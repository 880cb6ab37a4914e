import type { Workspace } from './source.ts';

export interface FetchEvent {
  /** What is being fetched, as in "kubelet 1.34.3 amd64". For a note, the message. */
  name: string;
  state: 'started' | 'progress' | 'done' | 'note';
  bytes?: number;
  total?: number;
}

const INTERVAL_MS = 250;

export function throttledProgress(name: string, onProgress: (event: FetchEvent) => void): Workspace['progress'] {
  let last = -Infinity;
  return (bytes, total) => {
    if (performance.now() - last < INTERVAL_MS) return;
    last = performance.now();
    onProgress({ name, state: 'progress', bytes, total });
  };
}
