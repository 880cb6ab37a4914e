import { GarboardError } from '../../../src/errors/error.ts';
import type { Host, HostReport } from '../../../src/host/host.ts';
import type { World } from '../../../src/observe/world.ts';
import { pki } from '../../../src/pki/pki.ts';
import { Unreachable } from '../../../src/ssh/failures.ts';
import { NOW } from '../diagnose/fixtures.ts';

/** Any other method fails, so a command that is meant only to read can do no more. */
function only<Whole extends object>(methods: Partial<Whole>, error: Error): Whole {
  const fail = () => Promise.reject(error);
  return new Proxy(methods, { get: (target, name) => Reflect.get(target, name) ?? fail }) as Whole;
}

const DOWN = new GarboardError('no-answer', 'connection refused');
const WROTE = new Error('a command that only reads tried to change something');

/** Hosts that report this, with etcd and the API down. Any other host is unreachable. */
export function worldOf(reports: Record<string, HostReport>, more: Partial<Host> = {}): World {
  return {
    host: ({ name }) =>
      reports[name]
        ? only<Host>({ inspect: async () => reports[name], ...more }, WROTE)
        : only({}, new Unreachable('Connection timed out')),
    etcd: () => only({}, DOWN),
    kube: () => only({}, DOWN),
    artifacts: only(
      {
        lockedVersions: async () => ({}),
        bundledVersions: async () => undefined,
        nodeVersion: async () => '24.16.0',
        crictlVersion: async () => undefined,
        toolVersion: async () => undefined,
      },
      WROTE,
    ),
    localState: only({ read: async () => [], keylessUid: async () => undefined }, WROTE),
    pki,
    now: () => NOW,
    sleep: async () => {},
    signal: new AbortController().signal,
  };
}
