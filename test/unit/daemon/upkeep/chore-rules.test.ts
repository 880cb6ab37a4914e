import { expect, test } from 'vitest';
import {
  defragmentationFor,
  mustRestartApiServer,
  pays,
  whyNotPause,
} from '../../../../src/daemon/upkeep/core-host/chore-rules.ts';
import { MEBIBYTE } from '../../../../src/util/bytes.ts';
import { DAY_MS, HOUR_MS } from '../../../../src/util/time.ts';
import { NOW } from '../../diagnose/fixtures.ts';
import { type Change, down, healthyView, members, reports, SETTINGS, viewWith } from './fixtures.ts';

const FRAGMENTED = members({ dbBytes: 400 * MEBIBYTE });
const FULL = members({ alarms: ['NOSPACE'] });
const REMOVED: Change = (view) => (view.isRemoved = true);
const LEARNER: Change = (view) => (view.members.cp1.members[2].isLearner = true);
const RESTORING: Change = ({ record }) => Object.assign(record, { operation: { kind: 'restoring' } });

test.each([
  [200, 100, 2048, true],
  [198, 99, 2048, false],
  [1000, 600, 2048, false],
  [1700, 1600, 2048, true],
  [1700, 1650, 2048, false],
  [20, 10, 100, true],
  [5000, 4000, Number.POSITIVE_INFINITY, false],
])('a file of %i MiB with %i in use, under a quota of %d: it pays is %s', (size, used, quota, expected) => {
  const state = { ...healthyView().members.cp1, dbBytes: size * MEBIBYTE, usedBytes: used * MEBIBYTE };
  expect(pays(state, quota * MEBIBYTE)).toBe(expected);
});

test.each<[string, Change[], string | undefined]>([
  ['nothing is free', [], undefined],
  ['all are fragmented: the leader last', [FRAGMENTED], 'cp2 cp3 cp1'],
  ['one is fragmented', [(view) => (view.members.cp3.dbBytes = 400 * MEBIBYTE)], 'cp3'],
  ['another host leads', [FRAGMENTED, members({ leaderId: 'id-cp2' })], undefined],
  ['a member is down', [FRAGMENTED, down('cp3')], undefined],
  ['a host is held', [FRAGMENTED, reports({ held: ['cp2'] })], 'cp3 cp1'],
  [
    'a disk has no room for the copy',
    [FRAGMENTED, (view) => (view.reports.cp2.disks[0].free = 70 * MEBIBYTE)],
    'cp3 cp1',
  ],
  ["a host's daemon is silent", [FRAGMENTED, (view) => delete view.reports.cp2], 'cp3 cp1'],
  [
    'a later record is busy',
    [FRAGMENTED, reports({ isBusy: true, version: { epoch: 1, serial: 2 } }, 'cp3')],
    undefined,
  ],
  ['a learner is joining', [FRAGMENTED, LEARNER], undefined],
  ["the record's voters are not etcd's", [FRAGMENTED, ({ record }) => (record.voters[2].ip = '192.0.2.99')], undefined],
  ['this host was removed', [FRAGMENTED, REMOVED], undefined],
  ['etcd is full', [FULL], 'cp2 cp3 cp1'],
  ['etcd is full and a member is down', [FULL, down('cp3')], 'cp2 cp1'],
  ['etcd is full during an upgrade', [FULL, reports({ isBusy: true })], 'cp2 cp3 cp1'],
  ['etcd is full during a restore', [FULL, RESTORING], undefined],
  ['etcd is full and corrupt', [members({ alarms: ['NOSPACE', 'CORRUPT'] })], undefined],
])('the members to defragment when %s', (_name, changes, expected) => {
  const work = defragmentationFor(viewWith(...changes), SETTINGS.etcd);
  expect(work?.members.map(({ name }) => name).join(' ')).toBe(expected);
});

test('a member is paused only if it is up and the others keep quorum, or if it is the only one', () => {
  const { record, members: up } = viewWith(down('cp3'));
  expect(whyNotPause(record, up, 'cp2')).toContain('would lose quorum');
  expect(whyNotPause(record, up, 'cp3')).toBe('the member on cp3 is down');
  expect(whyNotPause({ ...record, voters: record.voters.slice(0, 1) }, up, 'cp1')).toBeUndefined();
});

const ALONE = reports({ apiServer: { isReady: false, isSettled: true } }, 'cp2', 'cp3');
const own =
  (change: object): Change =>
  (view) =>
    Object.assign(view.reports.cp1.apiServer ?? {}, change);

test.each<[number, string, Change[], boolean]>([
  [61, 'all is well', [], false],
  [59, 'all is well', [], true],
  [8, 'no other is ready', [ALONE], false],
  [6, 'no other is ready', [ALONE], true],
  [59, 'there is no other', [ALONE, ({ record }) => record.hosts.splice(1)], true],
  [8, 'the host is held', [reports({ held: ['cp1'] })], false],
  [6, 'the host is held', [reports({ held: ['cp1'] })], true],
  [6, 'its files are half changed', [own({ isSettled: false })], false],
  [6, 'its clock is wrong', [reports({ clock: NOW + HOUR_MS }, 'cp1')], false],
  [6, 'the clocks disagree', [(view) => (view.now = undefined)], false],
  [6, 'etcd has no quorum', [(view) => (view.members = {})], false],
  [6, 'the host was removed', [REMOVED], false],
  [400, 'it has yet to start', [own({ loopback: { starts: NOW + 1, expires: NOW + 400 * DAY_MS } })], true],
])("an API server's own certificate has %i days left, and %s", (days, _name, changes, expected) => {
  const view = viewWith(own({ loopback: { starts: 0, expires: NOW + days * DAY_MS } }), ...changes);
  expect(mustRestartApiServer(view, SETTINGS)).toBe(expected);
});
