import { expect, test } from 'vitest';
import { messageOf } from '../../../src/errors/error.ts';
import { MemberComparer } from '../../../src/observe/etcd-checks.ts';
import { damageOf, trustedOf } from '../../../src/plan/core/agreement.ts';

const ETCD = { members: ['a', 'b', 'c'].map((id) => ({ id, isLearner: false })), alarms: [], dbBytes: 1 };

/** A member at a revision, whose answers to a request for its hash come in this order. The last repeats. */
function voter(id: string, revision: number, ...answers: unknown[]) {
  const asked: number[] = [];
  async function hashAt(at: number) {
    const answer = answers[asked.push(at) - 1] ?? answers.at(-1);
    if (answer instanceof Error) throw answer;
    return at > revision ? 'behind' : answer;
  }
  return { id, invocation: '1', asked, client: { state: async () => ({ revision, dbBytes: revision }), hashAt } };
}

const hash = (value: number, compactedAt = 5) => ({ hash: value, compactedAt });
const comparer = () => new MemberComparer(messageOf);
const trustedAmong = async (...voters: object[]) =>
  trustedOf({ ...ETCD, ...(await comparer().compare(ETCD, voters, 0)) });

test('a member that is behind or ahead does not choose the revision', async () => {
  expect(await trustedAmong(voter('a', 3, hash(1)), voter('b', 90, hash(7)), voter('c', 90, hash(7)))).toEqual([
    'b',
    'c',
  ]);
  expect(await trustedAmong(voter('a', 900, hash(1)), voter('b', 90, hash(7)), voter('c', 90, hash(7)))).toEqual([
    'b',
    'c',
  ]);
});

test('a compaction between two hashes makes no member differ', async () => {
  const others = () => [voter('b', 9, hash(7), hash(2, 8)), voter('c', 9, hash(7), hash(2, 8))];
  expect(await trustedAmong(voter('a', 9, hash(2, 8)), ...others())).toEqual(['a', 'b', 'c']);
  expect(await trustedAmong(voter('a', 9, new Error('has been compacted'), hash(2, 8)), ...others())).toEqual([
    'a',
    'b',
    'c',
  ]);
});

test('a member that gives no hash is unknown, and not outvoted', async () => {
  const voters = [voter('a', 9, new Error('timed out')), voter('b', 9, hash(7)), voter('c', 9, hash(7))];
  const etcd = { ...ETCD, ...(await comparer().compare(ETCD, voters, 0)) };
  expect([etcd.comparison.errors, damageOf(ETCD.members[0], undefined, etcd)]).toEqual([{ a: 'timed out' }, undefined]);
});

test.each([
  ['soon afterwards', 1, ETCD, '1', 60_000],
  ['an hour later', 2, ETCD, '1', 3_600_000],
  ['after a restart', 2, ETCD, '2', 0],
  ['under an alarm', 2, { ...ETCD, alarms: ['CORRUPT'] }, '1', 0],
])('asked again %s, each member has been hashed %i times', async (_, times, etcd, invocation, now) => {
  const [first, ...others] = ['a', 'b', 'c'].map((id) => voter(id, 9, hash(7)));
  const once = comparer();
  await once.compare(ETCD, [first, ...others], 0);
  await once.compare(etcd, [{ ...first, invocation }, ...others], now);
  expect(others[0].asked).toHaveLength(times);
});
