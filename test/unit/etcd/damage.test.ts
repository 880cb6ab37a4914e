import { expect, test } from 'vitest';
import { damageIn } from '../../../src/etcd/damage.ts';
import { excerptOf } from '../../../src/host/log-excerpt.ts';

const EXIT = 'etcd.service: Main process exited, code=exited, status=2/INVALIDARGUMENT';
const fatal = (error: string) =>
  `{"level":"fatal","ts":"2030-01-01","msg":"discovery failed","error":"${error}","stacktrace":"etcdmain.startEtcd"}`;
const twice = (...lines: string[]) => [...lines, EXIT, ...lines, EXIT];

test.each([
  ['panic: freepages: failed to get all reachable pages', 'unreadable'],
  ['unexpected fault address 0x7f3a2c00a008', 'unreadable'],
  ['{"level":"panic","msg":"tocommit(9) is out of range [lastIndex(5)]"}', 'unreadable'],
  [fatal('walpb: crc mismatch'), 'unreadable'],
  [fatal('a001 found data inconsistency with peers'), 'differs'],
  ['{"level":"panic","msg":"failed to open database","error":"no space left on device"}', undefined],
  ['{"level":"panic","msg":"failed to open database","error":"permission denied"}', undefined],
  [fatal('listen tcp 127.0.0.1:2379: bind: address already in use'), undefined],
  [fatal('tls: private key does not match public key'), undefined],
])('two runs that end in %s show damage: %s', (line, kind) => {
  expect(damageIn(twice(line))?.kind).toBe(kind);
});

test('one crash, or a later exit for another reason, shows none', () => {
  expect(damageIn(['panic: page 5 already freed', EXIT])).toBeUndefined();
  expect(damageIn([...twice('panic: page 5 already freed'), EXIT])).toBeUndefined();
});

test("a log's excerpt has the panic, and not the stack dump after it", () => {
  const frame = ['go.etcd.io/bbolt.(*DB).freepages.func2()', '\t/usr/share/gocode/src/bbolt/db.go:1202 +0x99'];
  const dump = [
    '',
    'goroutine 74 [running]:',
    ...Array(200).fill(frame).flat(),
    'created by bbolt.(*DB).freepages',
    'rip    0x46b2a1',
  ];
  const [started, panic] = ['Started etcd.service - etcd.', 'panic: page 5 already freed'];
  expect(excerptOf([started, panic, ...dump, EXIT, ''].join('\n')).split('\n')).toEqual([started, panic, EXIT]);
});

test('the excerpt of a log with no crash is its end', () => {
  const lines = Array.from({ length: 40 }, (_, index) => `  line ${index}`);
  expect(excerptOf(lines.join('\n')).split('\n')).toEqual(lines.slice(-15));
});
