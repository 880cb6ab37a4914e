import { afterEach, expect, test, vi } from 'vitest';
import * as quorum from '../../src/cluster/upkeep/quorum.ts';
import * as choreRules from '../../src/daemon/upkeep/core-host/chore-rules.ts';
import * as clock from '../../src/daemon/upkeep/core-host/clock.ts';
import * as clusterLock from '../../src/daemon/upkeep/core-host/cluster-lock.ts';
import * as findings from '../../src/daemon/upkeep/core-host/findings.ts';
import { Signing } from '../../src/daemon/upkeep/core-host/signing.ts';
import { Telling } from '../../src/daemon/upkeep/core-host/telling.ts';
import * as view from '../../src/daemon/upkeep/core-host/view.ts';
import { DAY_MS } from '../../src/util/time.ts';
import { ONE_HOST, STACKED } from '../model/sites.ts';
import { fragmentedWithMemberDown, removedBehindPartition, wrongClocks } from '../model/unattended/stories.ts';
import { runYears, YEAR_MS } from '../model/unattended/years.ts';

afterEach(() => vi.restoreAllMocks());

const months = (layout = STACKED) =>
  runYears({ seed: 22, layout, lifetimeMs: DAY_MS, spanMs: 120 * DAY_MS, episodes: 40 });
const years = () =>
  runYears({ seed: 0, layout: ONE_HOST, lifetimeMs: 365 * DAY_MS, spanMs: 10 * YEAR_MS, episodes: 3 });

test('a pause that the others cannot spare is caught', async () => {
  vi.spyOn(quorum, 'whyNotStop').mockReturnValue(undefined);
  await expect(fragmentedWithMemberDown()).rejects.toThrow(/daemon on cp2: defragment etcd cost etcd its quorum/);
});

test('a signer that trusts a stale record is caught', async () => {
  vi.spyOn(view, 'whyMayBeStale').mockReturnValue(undefined);
  await expect(removedBehindPartition()).rejects.toThrow('cp3 signed for w2, which was removed');
});

test('a signer that goes by its own clock is caught', async () => {
  vi.spyOn(clock, 'agreedTime').mockImplementation(({ core }) => ({ now: core[0].clock, isCertain: true }));
  await expect(wrongClocks(STACKED, ['cp1'], [], false)).rejects.toThrow('which hosts with the right time reject');
});

test('the random histories find work without the lock, and print the seed and what happened', async () => {
  vi.spyOn(clusterLock, 'withClusterLock').mockImplementation((_around, _record, _command, work) =>
    work({ runId: '', require: () => {} }),
  );
  await expect(months()).rejects.toThrow(/^seed 22: .* came without the lock\n {2}2030-/);
});

test("they find a run that does not wait for a daemon's lock", async () => {
  const { withClusterLock } = clusterLock;
  vi.spyOn(clusterLock, 'withClusterLock').mockImplementation((around, ...rest) =>
    withClusterLock(
      { ...around, lock: (host, holder) => around.lock(host, Object.assign(holder, { automatic: undefined })) },
      ...rest,
    ),
  );
  await expect(months()).rejects.toThrow("did not wait for a daemon's lock");
});

test('they find certificates that are left to expire', async () => {
  vi.spyOn(Signing.prototype, 'sign').mockResolvedValue({});
  await expect(months()).rejects.toThrow(/identity on \w+ is not valid/);
});

test('they find an alert that is told twice', async () => {
  const pass = Reflect.get(Telling.prototype, 'pass');
  vi.spyOn(Telling.prototype, 'pass').mockImplementation(async function (this: Telling, seen) {
    await pass.call(this, seen);
    this.told = {};
  });
  await expect(months()).rejects.toThrow(/said again: \[prod\] FIRING/);
});

test('they find an alarm that stays', async () => {
  vi.spyOn(choreRules, 'defragmentationFor').mockReturnValue(undefined);
  await expect(months(ONE_HOST)).rejects.toThrow('did not become whole: etcd has the alarm NOSPACE');
});

test('they find an API server that is never restarted', async () => {
  vi.spyOn(choreRules, 'mustRestartApiServer').mockReturnValue(false);
  await expect(years()).rejects.toThrow('the loopback certificate on cp1 is not valid');
});

test('they find a CA that nobody is told of', async () => {
  const { findingsOf } = findings;
  vi.spyOn(findings, 'findingsOf').mockImplementation((...args) =>
    findingsOf(...args).filter(({ name }) => name !== 'AuthorityExpiring'),
  );
  await expect(years()).rejects.toThrow('nobody was told that the CA is near its end');
});
