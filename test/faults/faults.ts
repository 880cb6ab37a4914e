import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hostNamed, machineName, openLab, runcRoot } from '../../src/lab/layout.ts';
import { makeDue } from '../lab/daemon.ts';
import { MEMBER } from '../lab/etcd-data.ts';
import { run, type start } from '../lab/process.ts';
import type { WatchedLab } from './watched-lab.ts';

interface Scene {
  lab: WatchedLab;
  host: string;
  running: ReturnType<typeof start>;
}

/** Does the harm, and returns what repairs it. */
type Fault = (scene: Scene) => Promise<() => Promise<unknown>>;

const LOCK_HELD = 5;

async function runc(lab: WatchedLab, verb: string, host: string) {
  const layout = await openLab(lab.directory);
  const result = await run('runc', ['--root', runcRoot(layout.id), verb, machineName(layout, hostNamed(layout, host))]);
  expect(result.code, result.all).toBe(0);
}

const cut =
  (...flags: string[]): Fault =>
  async ({ lab, host }) => {
    await lab.act('cut', host, ...flags);
    return () => lab.act('mend', host);
  };

/** For harm that garboard or the cluster must undo. */
const unrepaired =
  (harm: (lab: WatchedLab, host: string) => Promise<unknown>): Fault =>
  async ({ lab, host }) => {
    await harm(lab, host);
    return async () => {};
  };

// A host may be half installed or half removed.
const DAEMONS = 'garboard-routes garboard-upkeep garboard-health garboard-api-health';
const RESTART_UPKEEP = 'systemctl try-restart garboard-upkeep || true';

export const FAULTS: Record<string, Fault> = {
  async 'kill garboard'({ running }) {
    running.child.kill('SIGKILL');
    return () => running.result;
  },
  async 'power off a host'({ lab, host }) {
    await lab.act('stop', host);
    return () => lab.act('start', host);
  },
  'cut a host off': cut(),
  'cut a host from its peers': cut('--peers'),
  async 'freeze a host'({ lab, host }) {
    await runc(lab, 'pause', host);
    return () => runc(lab, 'resume', host);
  },
  async "fill a host's disk"({ lab, host }) {
    const fill = 'fallocate -l 8G /disk/filler || head -c 100M /dev/zero > /disk/filler-rest || true';
    expect(Number(await lab.ssh(host, `mountpoint -q /disk; ${fill}; stat -fc %a /disk`))).toBeLessThan(256);
    return () => lab.ssh(host, 'rm /disk/filler*');
  },
  "damage a host's etcd data": unrepaired((lab, host) =>
    lab.ssh(host, `truncate --size 40000 ${MEMBER}/snap/db; systemctl kill --signal KILL etcd || true`),
  ),
  "flush a host's ruleset": unrepaired((lab, host) => lab.ssh(host, '! command -v nft || nft flush ruleset')),
  "kill a host's daemons": unrepaired((lab, host) => lab.ssh(host, `systemctl kill --signal KILL ${DAEMONS} || true`)),
  "make a host's certificates due": unrepaired(makeDue),
  // Only for programs that start from now on and use the C library: the daemon and garboard's scripts, but no Go program.
  async "jump a host's clock"({ lab, host }) {
    const preload = 'ls /usr/lib/*/faketime/libfaketime.so.1 > /etc/ld.so.preload';
    await lab.ssh(host, `echo +400d > /etc/faketimerc; ${preload}; ${RESTART_UPKEEP}`);
    return () => lab.ssh(host, `rm /etc/ld.so.preload; echo +0 > /etc/faketimerc; ${RESTART_UPKEEP}`);
  },
  async 'start a second operator'({ lab, running }) {
    // The same files on another machine, with no local state.
    const desk = join(lab.directory, 'second-operator');
    for (const file of ['site.yaml', 'ssh_config']) cpSync(join(lab.directory, file), join(desk, file));
    const second = lab.startWith(join(desk, 'site.yaml'), 'apply', '--yes', '--allow', 'remove-host');
    return async () => {
      const [first, { code, stderr, all }] = await Promise.all([running.result, second.result]);
      expect(first.code, first.all).toBe(0);
      // It may get the lock when the first is done, and must then find nothing to do.
      if (code !== LOCK_HELD) expect([code, stderr.match(/^Round .*/m)], all).toEqual([0, null]);
    };
  },
};
