import { expect, test } from 'vitest';
import type { UpkeepSettings } from '../../../../src/cluster/upkeep/settings.ts';
import { samplesOf } from '../../../../src/daemon/upkeep/core-host/samples.ts';
import { metricsText } from '../../../../src/daemon/upkeep/renewal/metrics.ts';
import { isDue } from '../../../../src/daemon/upkeep/renewal/renew.ts';
import { takeUpsFor } from '../../../../src/daemon/upkeep/renewal/take-up.ts';
import { MINUTE_MS } from '../../../../src/util/time.ts';
import { healthyView } from './fixtures.ts';

test.each([
  ['before half way', -1, 5.1, 10, false],
  ['at half way', -1, 5, 10, true],
  ['expired', -20, -1, 10, true],
  ['yet to start', 1, 11, 10, true],
  ['expired, with a lifetime under five minutes', -20, -1, 4.9, false],
])('a certificate that is %s', (_name, starts, expires, lifetime, expected) => {
  const held = { name: 'kubelet', starts: starts * MINUTE_MS, expires: expires * MINUTE_MS } as const;
  expect(isDue(held, { now: 0, lifetimeMs: lifetime * MINUTE_MS })).toBe(expected);
});

const TAKE_UPS: UpkeepSettings['takeUps'] = [
  { unit: 'kubelet', certificate: 'kubelet-client', by: 'reconnecting', port: 7445 },
  { unit: 'garboard-metrics', certificate: 'metrics', by: 'reload' },
];

test.each([
  ['metrics', -1, 1000, ['garboard-metrics']],
  ['kubelet-client', -1, 6, []],
  ['kubelet-client', -1, 5.9, ['kubelet']],
  ['kubelet-client', -9, -1, ['kubelet']],
  ['kubelet-client', 1, 1000, ['kubelet']],
  ['kubelet', -1, 1, []],
] as const)('after renewing %s, valid from minute %d to %d, it prompts %j', (name, starts, expires, expected) => {
  const former = [{ name, starts: starts * MINUTE_MS, expires: expires * MINUTE_MS }];
  expect(takeUpsFor(TAKE_UPS, former, 0).map(({ unit }) => unit)).toEqual(expected);
});

test('the samples of a metric stand together under one type, with their labels escaped', () => {
  const samples = [
    { name: 'a', labels: { path: 'x"\\\n', host: 'cp1' }, value: 1 },
    { name: 'b', value: 0 },
    { name: 'a', labels: { path: 'y' }, value: 2 },
  ];
  expect(metricsText(samples).split('\n')).toEqual([
    '# TYPE garboard_a gauge',
    String.raw`garboard_a{path="x\"\\\n",host="cp1"} 1`,
    'garboard_a{path="y"} 2',
    '# TYPE garboard_b gauge',
    'garboard_b 0',
    '',
  ]);
});

test("a core host's metrics have every alert, but a worker's only while it fires", () => {
  const finding = (name: string, host: string, holds: boolean) =>
    ({ name, labels: { host }, holds, severity: 'warning', summary: '', waitMs: 0 }) as const;
  const findings = [
    finding('ClockWrong', 'cp1', false),
    finding('RenewalFailed', 'w1', false),
    finding('RenewalFailed', 'w2', true),
  ];
  expect(metricsText(samplesOf(healthyView(), findings)).match(/^garboard.*/gm)).toEqual([
    'garboard_alert{name="ClockWrong",host="cp1"} 0',
    'garboard_alert{name="RenewalFailed",host="w2"} 1',
    'garboard_disk_size_bytes{folder="/var/lib/etcd"} 21474836480',
    'garboard_disk_free_bytes{folder="/var/lib/etcd"} 10737418240',
    'garboard_authority_expiry_timestamp_seconds 2157796800',
  ]);
  expect(samplesOf(undefined, [])).toEqual([]);
});
