import { expect, test } from 'vitest';
import {
  lastIdentityOf,
  namedHostOf,
  overdueHosts,
  whyNotAdmit,
} from '../../../../src/daemon/upkeep/core-host/admission.ts';
import { whyMayBeStale } from '../../../../src/daemon/upkeep/core-host/view.ts';
import { HOUR_MS } from '../../../../src/util/time.ts';
import { NOW } from '../../diagnose/fixtures.ts';
import { type Change, down, healthyView, reports, viewWith } from './fixtures.ts';

const FINE = { dueAt: NOW + HOUR_MS, expires: NOW + 2 * HOUR_MS };

test.each([
  ['a valid identity', { expires: NOW + 1 }, undefined, /^admitted/],
  ['a valid one that is not the last', { expires: NOW + 1 }, NOW + 9, /^admitted/],
  ['the last one, expired', { expires: NOW - 5 }, NOW - 5, /^admitted/],
  ['a later one from apply, expired', { expires: NOW - 4 }, NOW - 5, /^admitted/],
  ['an older one, expired', { expires: NOW - 6 }, NOW - 5, /has expired/],
  ['an expired one of a host that never checked in', { expires: NOW }, undefined, /has expired/],
  ['one from before a rotation', { expires: NOW + 1, serial: 1 }, undefined, /before a rotation/],
  ['one from a rotation that this signer missed', { expires: NOW + 1, serial: 3 }, undefined, /rotation/],
])('%s', (_name, identity, identityExpires, expected) => {
  const record = { ...healthyView().record, certificateSerial: 2 };
  const caller = { name: 'w1', ip: '192.0.2.21', serial: 2, ...identity };
  expect(whyNotAdmit(caller, record, NOW, { ...FINE, identityExpires }) ?? 'admitted').toMatch(expected);
});

test.each([
  ['the first that it shows', undefined, 5, 5],
  ['a later one', 5, 9, 9],
  ['not an older one', 9, 5, 9],
  ['not an expired one', undefined, -1, undefined],
  ['an earlier one after the lifetime was shortened or the clocks were set back', 100, 9, 9],
])("a host's last identity is %s", (_name, noted, shown, expected) => {
  const at = (hours?: number) => hours && NOW + hours * HOUR_MS;
  const [identity, terms] = [
    { name: 'w1', ip: '', serial: 0, expires: at(shown) ?? 0 },
    { now: NOW, lifetimeMs: 10 * HOUR_MS },
  ];
  expect(lastIdentityOf(identity, terms, { ...FINE, identityExpires: at(noted) })).toBe(at(expected));
});

test.each([
  ['not yet due', FINE, undefined],
  ['due within the grace', { ...FINE, dueAt: NOW - HOUR_MS + 1 }, undefined],
  [
    'due for longer',
    { ...FINE, dueAt: NOW - HOUR_MS },
    'The first ends at 2030-03-01T14:00:00.000Z. It does not check in.',
  ],
  ['failing before it is due', { ...FINE, fault: 'disk full' }, undefined],
  ['due and failing', { ...FINE, dueAt: NOW, fault: 'disk full' }, expect.stringContaining('Cause: disk full')],
  ['never heard', undefined, 'It has never checked in.'],
])('a host that is %s', (_name, w1, expected) => {
  const notes = { cp1: FINE, cp2: FINE, cp3: FINE, w1 };
  expect(overdueHosts(healthyView().record, notes, NOW)).toEqual({ w1: expected });
});

test('no renewal is expected of a load balancer, of a host that has yet to join, or under five minutes', () => {
  const { record } = healthyView();
  const script = { ip: '192.0.2.22', roles: ['worker'], ssh: {}, settings: { join: 'script' } };
  record.hosts = [
    { name: 'lb1', ip: '192.0.2.51', roles: ['lb'], ssh: {} },
    { name: 'awaited', ...script },
    { name: 'joined', ...script, joined: true },
  ];
  expect(Object.keys(overdueHosts(record, {}, NOW))).toEqual(['joined']);
  record.settings.pki = { certificateLifetime: 299 };
  expect(overdueHosts(record, {}, NOW)).toEqual({});
});

test("a host's second address comes from its settings in the record", () => {
  const host = { ...healthyView().record.hosts[3], settings: { secondaryIp: '2001:db8::21' } };
  expect(namedHostOf(host)).toEqual({ name: 'w1', ip: '192.0.2.21', roles: ['worker'], secondaryIp: '2001:db8::21' });
});

test.each<[string, Change[], RegExp]>([
  ['a majority has none later', [down('cp3')], /^current/],
  ['a peer is behind', [reports({ version: { epoch: 0, serial: 9 } }, 'cp2')], /^current/],
  ['a peer is ahead', [reports({ version: { epoch: 1, serial: 2 } }, 'cp2')], /older than that of cp2/],
  ['a peer saw a restore', [reports({ version: { epoch: 2, serial: 0 } }, 'cp3')], /older than that of cp3/],
  ['most voters are silent', [down('cp2'), down('cp3')], /cannot reach cp2, cp3/],
  ['it was removed', [(view) => (view.isRemoved = true)], /removed/],
])("a signer's record, when %s", (_name, changes, expected) => {
  const view = viewWith(...changes);
  expect(whyMayBeStale(view, view.record) ?? 'current').toMatch(expected);
});

test('a host that no run has recorded is late by its own check-ins', () => {
  const notes = { cp1: FINE, cp2: FINE, cp3: FINE, w1: FINE, guest: { ...FINE, dueAt: 0 } };
  expect(Object.keys(overdueHosts(healthyView().record, notes, NOW))).toEqual(['guest']);
});

test('finding the late hosts reads each host a few times, however many there are', () => {
  let reads = 0;
  const names = Array.from({ length: 300 }, (_, index) => `w${index}`);
  const hosts = names.map((name) => ({
    ...healthyView().record.hosts[3],
    get name() {
      reads++;
      return name;
    },
  }));
  const notes = Object.fromEntries(names.map((name) => [name, FINE]));
  expect(overdueHosts({ ...healthyView().record, hosts }, notes, NOW)).toEqual({});
  expect(reads).toBeLessThan(5 * names.length);
});
