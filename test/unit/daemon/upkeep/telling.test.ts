import { expect, test } from 'vitest';
import type { Webhook } from '../../../../src/cluster/upkeep/settings.ts';
import { messageFor } from '../../../../src/daemon/upkeep/core-host/messages.ts';
import type { Surroundings, Told } from '../../../../src/daemon/upkeep/core-host/surroundings.ts';
import { mergeTold, Telling, tellerOf } from '../../../../src/daemon/upkeep/core-host/telling.ts';
import { NOW } from '../../diagnose/fixtures.ts';
import { type Change, down, members, reports, SETTINGS, viewWith } from './fixtures.ts';

const FULL = members({ alarms: ['NOSPACE'] });

function teller(format: Webhook['format'] | undefined, told?: Told) {
  const world = { at: 0, isDown: false, saved: [] as { told: Told }[] };
  let posts: object[] = [];
  const around = {
    settings: () => SETTINGS,
    uptime: () => world.at,
    log: () => {},
    readWebhook: async () => format && { format },
    async post(_webhook: Webhook, body: object) {
      if (world.isDown) throw new Error('it answered 503');
      posts.push(body);
    },
    save: async (_name: string, value: { told: Told }) => void world.saved.push(value),
  };
  const telling = new Telling(around as unknown as Surroundings, told);
  /** Returns what was posted. */
  async function look(seconds: number, ...changes: Change[]) {
    [world.at, posts] = [seconds * 1000, []];
    await telling.pass({ ...viewWith(...changes), at: world.at });
    return posts;
  }
  return { world, telling, look };
}

const text = (pattern: RegExp) => [{ text: expect.stringMatching(pattern) }];

test('text is told once and ended once', async () => {
  const { look } = teller('text');
  expect(await look(0, FULL)).toEqual(text(/^\[prod\] FIRING EtcdAlarm: .*NOSPACE.*$/));
  expect(await look(600, FULL)).toEqual([]);
  expect(await look(610)).toEqual(text(/^\[prod\] RESOLVED EtcdAlarm.*$/));
  expect(await look(620)).toEqual([]);
});

test('Alertmanager hears of it each minute, and of its end once', async () => {
  const { look } = teller('alertmanager');
  const counts = [];
  for (const seconds of [0, 50, 60, 110, 120]) counts.push((await look(seconds, FULL)).length);
  expect(counts).toEqual([1, 0, 1, 0, 1]);
  expect(await look(130)).toEqual([[expect.objectContaining({ endsAt: expect.any(String) })]]);
  expect(await look(600)).toEqual([]);
});

test('a member must be down for a minute without a break', async () => {
  const { look } = teller('text');
  const early = [await look(0, down('cp3')), await look(50), await look(60, down('cp3')), await look(110, down('cp3'))];
  expect(early.flat()).toEqual([]);
  expect(await look(120, down('cp3'))).toEqual(text(/FIRING EtcdMemberDown.*\n.*FIRING ControlPlaneDown/));
});

test('a restarted daemon neither repeats an alert nor ends it early', async () => {
  const first = teller('text');
  for (const seconds of [0, 60]) await first.look(seconds, down('cp3'));
  expect(first.world.saved).toHaveLength(1);
  const { look } = teller('text', first.world.saved[0].told);
  expect([await look(0, down('cp3')), await look(60, down('cp3'))].flat()).toEqual([]);
  expect(await look(70)).toEqual(text(/RESOLVED EtcdMemberDown/));
});

test('a host that takes over does not repeat what a peer told', async () => {
  const peer = teller('text');
  await peer.look(0, FULL);
  expect(await teller('text').look(0, FULL, reports({ told: peer.telling.told }, 'cp2'))).toEqual([]);
});

test('an alert ends when its host leaves the cluster, and not while etcd cannot be read', async () => {
  const { look } = teller('text');
  await look(0, FULL, reports({ backup: { error: 'no room' } }, 'cp3'));
  const gone: Change = (view) => [down('cp3')(view), view.record.hosts.splice(2, 1), (view.members = {})];
  expect(await look(10, gone)).toEqual(text(/^\[prod\] RESOLVED BackupFailed.*$/));
});

test('after a failed post it stands back for two minutes, and the news is not lost', async () => {
  const { look, world, telling } = teller('text');
  world.isDown = true;
  await look(0, FULL);
  expect([telling.canTell(), telling.fault()]).toEqual([
    false,
    'it cannot reach the webhook of alerts (it answered 503)',
  ]);
  Object.assign(world, { isDown: false, at: 121_000 });
  expect(telling.canTell()).toBe(true);
  expect(await look(121, FULL)).toEqual(text(/FIRING EtcdAlarm/));
});

test('nothing is posted with no webhook, by a removed host, or out of turn', async () => {
  const silent = teller(undefined);
  expect(await silent.look(0, FULL)).toEqual([]);
  expect(silent.telling.findings.filter(({ holds }) => holds)).toMatchObject([{ name: 'EtcdAlarm' }]);
  expect(await teller('text').look(0, FULL, (view) => (view.isRemoved = true))).toEqual([]);
  expect(await teller('text').look(0, FULL, (view) => (view.self = 'cp2'))).toEqual([]);
});

test('the teller is one that can post, then one with the latest record, then the first by name', () => {
  const ahead = reports({ version: { epoch: 1, serial: 2 } }, 'cp3');
  const cases = [[], [ahead], [ahead, reports({ canTell: false }, 'cp1', 'cp3')], [reports({ canTell: false })]];
  expect(cases.map((changes) => tellerOf(viewWith(...changes)))).toEqual(['cp1', 'cp3', 'cp2', 'cp1']);
});

const word = (turn: number, isFiring: boolean, summary = 'It is down.', since = NOW - 1000): Told[string] => ({
  turn,
  isFiring,
  since,
  alert: { name: 'EtcdMemberDown', labels: { host: 'cp3' }, severity: 'warning', summary },
});

test('the later word on each alert wins, in any order', () => {
  const accounts = [{ a: word(1, true), b: word(3, true) }, { a: word(2, false), b: word(2, false) }, {}];
  for (const each of [accounts, accounts.toReversed()])
    expect(mergeTold(each)).toEqual({ a: word(2, false), b: word(3, true) });
});

test('Alertmanager gets all that fire, and those that ended with an end that is not before their start', () => {
  const common = {
    labels: { alertname: 'EtcdMemberDown', cluster: 'prod', host: 'cp3', severity: 'warning' },
    annotations: { summary: 'It is down.' },
  };
  const [firing, ended] = [word(1, true), word(2, false, undefined, NOW + 5000)];
  expect(messageFor('alertmanager', 'prod', [firing, ended], [firing], NOW)).toEqual([
    { ...common, startsAt: '2030-03-01T11:59:59.000Z' },
    { ...common, startsAt: '2030-03-01T12:00:00.000Z', endsAt: '2030-03-01T12:00:00.000Z' },
  ]);
});

test("a host's words make no mention or link in a chat", () => {
  expect(messageFor('text', 'prod', [word(1, true, '<!channel> & <a|b>')], [], NOW)).toEqual({
    text: '[prod] FIRING EtcdMemberDown: &lt;!channel&gt; &amp; &lt;a|b&gt;',
  });
});

test('a text has at most twenty alerts', () => {
  const { text: all } = messageFor('text', 'prod', Array(25).fill(word(1, true)), [], NOW) as { text: string };
  expect(all.split('\n').slice(19)).toEqual(['[prod] FIRING EtcdMemberDown: It is down.', '[prod] and 5 more']);
});
