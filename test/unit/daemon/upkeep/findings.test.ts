import { expect, test } from 'vitest';
import { findingsOf, hasLostSubject, keyOf } from '../../../../src/daemon/upkeep/core-host/findings.ts';
import type { View } from '../../../../src/daemon/upkeep/core-host/view.ts';
import { DAY_MS, HOUR_MS } from '../../../../src/util/time.ts';
import { NOW } from '../../diagnose/fixtures.ts';
import { type Change, down, members, QUOTA, reports, SETTINGS, viewWith } from './fixtures.ts';

const holding = (view: View, isFiring = false) =>
  findingsOf(view, SETTINGS, () => isFiring).filter(({ holds }) => holds);
const disk = (free: number) => reports({ disks: [{ folder: '/d', size: 100, free, holdsEtcd: true }] }, 'cp2');
const caEndsIn =
  (days: number): Change =>
  ({ record }) =>
    (record.keys.expires = NOW + days * DAY_MS);
const LATE = { overdue: { w1: 'It has never checked in.' } };

test.each<[string, Change[], string[]]>([
  ['all is well', [], []],
  ['a host is down', [down('cp3')], ['EtcdMemberDown cp3', 'ControlPlaneDown cp3']],
  ['a held host is down', [down('cp3'), reports({ held: ['cp3'] })], []],
  ['only this host misses a member', [reports({ membersUp: ['cp1', 'cp2'] }, 'cp1')], []],
  [
    'an API server is not ready',
    [reports({ apiServer: { isReady: false, isSettled: true } }, 'cp2')],
    ['ControlPlaneDown cp2'],
  ],
  ['etcd has an alarm', [members({ alarms: ['CORRUPT'] })], ['EtcdAlarm CORRUPT']],
  ["etcd's data grows", [members({ usedBytes: 0.81 * QUOTA })], ['EtcdFilling']],
  ['only its file grows', [members({ dbBytes: 0.9 * QUOTA })], []],
  ['every signer misses a host', [reports(LATE)], ['RenewalFailed w1']],
  ['one signer misses a host', [reports(LATE, 'cp1')], []],
  ['the other signers cannot know yet', [reports({ overdue: undefined }), reports(LATE, 'cp1')], ['RenewalFailed w1']],
  ['a held host is late', [reports({ ...LATE, held: ['w1'] })], []],
  ['a CA has 181 days', [caEndsIn(181)], []],
  ['a CA has 179 days', [caEndsIn(179)], ['AuthorityExpiring']],
  ['a clock is off', [reports({ clock: NOW - HOUR_MS }, 'cp2')], ['ClockWrong cp2']],
  ['a backup failed', [reports({ backup: { error: 'no room' } }, 'cp3')], ['BackupFailed cp3']],
  ['a disk is 89% full', [disk(11)], []],
  ['a disk is 91% full', [disk(9)], ['DiskFilling cp2 /d']],
])('when %s', (_name, changes, expected) => {
  expect(holding(viewWith(...changes)).map(keyOf)).toEqual(expected);
});

test("a disk's alert ends lower than it starts", () => {
  expect([14, 16].map((free) => holding(viewWith(disk(free)), true).length)).toEqual([1, 0]);
});

test('the loss of quorum is critical, and the loss of one member is not', () => {
  expect(holding(viewWith(down('cp3')))[0].severity).toBe('warning');
  const [first] = holding(viewWith(reports({ membersUp: [] })));
  expect(first).toMatchObject({ severity: 'critical', summary: expect.stringContaining('has no quorum') });
});

test('what cannot be seen has no finding, so its alert neither starts nor ends', () => {
  const view = viewWith(down('cp3'), reports({ overdue: undefined }));
  const keys = findingsOf({ ...view, members: {}, now: undefined }, SETTINGS, () => true).map(keyOf);
  expect(keys.filter((key) => /Alarm|EtcdFilling|Renewal|Authority|(Backup|Disk|Clock)\w+ cp3/.test(key))).toEqual([]);
});

test.each([
  ['AuthorityExpiring', {}, false],
  ['EtcdMemberDown', { host: 'cp3' }, false],
  ['EtcdMemberDown', { host: 'w1' }, true],
  ['ControlPlaneDown', { host: 'w1' }, true],
  ['RenewalFailed', { host: 'w1' }, false],
  ['RenewalFailed', { host: 'gone' }, true],
  ['DiskFilling', { host: 'cp2', folder: '/var/lib/etcd' }, false],
  ['DiskFilling', { host: 'cp2', folder: '/former' }, true],
  ['DiskFilling', { host: 'cp3', folder: '/former' }, false],
])('%s with %j has lost its subject: %s', (name, labels, expected) => {
  expect(hasLostSubject({ name, labels, severity: 'warning', summary: '' }, viewWith(down('cp3')))).toBe(expected);
});

test('the alert of a late host that the record lacks lasts until a signer no longer lists it', () => {
  const late = viewWith(reports({ overdue: { guest: 'It does not check in.' } }, 'cp1', 'cp2', 'cp3'));
  const [alert] = holding(late);
  expect(keyOf(alert)).toBe('RenewalFailed guest');
  expect([late, viewWith(reports({ overdue: {} }, 'cp1'))].map((view) => hasLostSubject(alert, view))).toEqual([
    false,
    true,
  ]);
});
