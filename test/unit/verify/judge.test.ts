import { expect, test } from 'vitest';
import { plain } from '../../../src/cli/output/terminal.ts';
import { verificationText } from '../../../src/cli/output/verification.ts';
import { type Check, failed, passed, skipped, wholePath } from '../../../src/operations/verify/checks/check.ts';
import { judgeClient } from '../../../src/operations/verify/checks/judge-client.ts';
import { judgeHolders, judgePending, judgeWebhook } from '../../../src/operations/verify/checks/judge-cluster.ts';
import type { Target } from '../../../src/operations/verify/checks/targets.ts';

const SERVICE: Target = { path: { from: 'cp1', kind: 'service', to: '10.96.0.7' }, address: '10.96.0.7', port: 8080 };
const POD: Target = {
  path: { from: 'cp1', kind: 'pod', to: 'w1' },
  address: '10.244.1.2',
  port: 8080,
  server: 'w1',
  triesLarge: true,
  triesDenied: true,
};
const WELL = [
  'mtu 1450',
  '1 small 0 probe on w9',
  '0 small 0 probe on w1',
  '0 upload 0 65536',
  '0 download 0 65536',
  '0 denied 143 ',
];

// A later line for the same request takes the place of the one in WELL.
test.each([
  ['', [], ''],
  ['0 small 0 probe on w2', ['pod', 'large-packets', 'denied'], 'w2'],
  ['0 small 143 ', ['pod', 'large-packets', 'denied'], 'no response'],
  ['1 small 1 wget: bad address', ['service'], 'bad address'],
  ['1 small 0 another server', ['service'], 'another server'],
  ['0 upload 143 ', ['large-packets'], 'MTU of 1450'],
  ['0 download 143 120', ['large-packets'], 'MTU'],
  ['0 download 0 1400', ['large-packets'], '1400 bytes'],
  ['0 upload 1 wget: connection reset', ['large-packets'], 'reset'],
  ['0 denied 0 probe on w1', ['denied'], 'answered'],
  ['0 denied 143 probe on w1', ['denied'], 'answered'],
  ['0 denied 1 wget: Connection refused', ['denied'], 'refused'],
])('the line "%s" fails %j', (line, kinds, fact) => {
  const failures = judgeClient([POD, SERVICE], [...WELL, line].join('\n'), 'absent').filter(({ ok }) => !ok);
  expect(failures.map(({ kind }) => kind)).toEqual(kinds);
  expect(failures[0]?.detail ?? '').toContain(fact);
});

test('a result that is missing is a failure, also for the denied port', () => {
  expect(judgeClient([POD, SERVICE], '0 small 0 probe on w1\n', 'evicted')).toMatchObject([
    { kind: 'pod', ok: true },
    ...['large-packets', 'denied', 'service'].map((kind) => ({
      kind,
      ok: false,
      detail: expect.stringContaining('evicted'),
    })),
  ]);
});

const CALL = 'failed calling webhook "verify.garboard.invalid": failed to call webhook: Post "https://probe:8080": ';
test.each([
  [`${CALL}http: server gave HTTP response to HTTPS client`, true],
  [`${CALL}tls: first record does not look like a TLS handshake`, true],
  [`${CALL}context deadline exceeded`, false],
  [`${CALL}net/http: TLS handshake timeout`, false],
  [`${CALL}dial tcp 10.96.0.7:8080: connect: connection refused`, false],
  ['failed calling webhook "other.example.com": http: server gave HTTP response to HTTPS client', false],
  [undefined, false],
])('that %s proves the path of a webhook is %s', (error, ok) => {
  expect(judgeWebhook(error).ok).toBe(ok);
});

test('exactly one Node must hold an address, however it is spelled', () => {
  const held = ['192.0.2.21', '2001:db8:0:0:0:0:0:200'];
  expect(judgeHolders('2001:db8::200', { w1: held, w2: [] })).toEqual(passed(expect.stringContaining('w1')));
  expect(judgeHolders('2001:db8::200', { w1: held, w2: held })).toEqual(failed(expect.stringContaining('w1 and w2')));
  expect(judgeHolders('192.0.2.200', { w1: held }).ok).toBe(false);
});

test('only an empty pool excuses a Service that has no address', () => {
  expect(judgePending([{ reason: 'AddressPoolExhausted', message: 'all in use' }])).toEqual(
    skipped(expect.any(String)),
  );
  expect(judgePending([{ reason: 'Other', message: 'a cause' }])).toEqual(failed(expect.stringContaining('a cause')));
  expect(judgePending([]).ok).toBe(false);
});

test('the table groups the paths, and counts skipped ones apart', () => {
  const checks: Check[] = [
    wholePath('load-balancer', skipped('the site has no loadBalancer')),
    ...judgeClient([POD, SERVICE], [...WELL, '0 upload 143'].join('\n'), ''),
  ];
  expect(verificationText({ ok: false, checks }, plain)).toMatchInlineSnapshot(`
    "PATH               FROM  TO                    RESULT   DETAIL
    pod to pod         cp1   w1                    ok       probe on w1
    full-size packets  cp1   w1                    FAILED   a small request passes, but sending 64 KB timed out: the pod's MTU of 1450 may be too large for the path between the Nodes (see network.mtu)
    Service            cp1   10.96.0.7             ok       probe on w9
    LoadBalancer       -     -                     skipped  the site has no loadBalancer
    denied connection  cp1   w1 (10.244.1.2:8081)  ok       dropped

    1 of 4 checks failed. 1 other was skipped."
  `);
  expect(verificationText({ ok: true, checks: checks.slice(1, 2) }, plain)).toMatch(/All 1 check passed\.$/);
});
