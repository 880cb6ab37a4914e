import type { HostState } from '../../../src/cluster/observed.ts';
import type { TestNode } from '../../../src/operations/verify/checks/provided.ts';
import type { Site } from '../../../src/schema/site.ts';

export function nodesOf({ hosts }: Site, listening: number[] = []): TestNode[] {
  const state = { facts: {}, survey: { listening: listening.map((port) => ({ port })) } } as HostState;
  return hosts.map((host) => ({ ...host, state }));
}
