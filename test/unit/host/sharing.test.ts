import { describe, expect, test } from 'vitest';
import { GarboardError } from '../../../src/errors/error.ts';
import { KnownTexts } from '../../../src/host/known-texts.ts';
import { Seeds } from '../../../src/host/seeds.ts';
import { sha256Of } from '../../../src/system/digest.ts';

describe('binaries', () => {
  /** Returns where each host got them from, and how often a peer failed. */
  async function deliver(count: number, { blocked = [], broken = [], withoutSsh = [] } = {}) {
    const seeds = new Seeds();
    const sources: Record<string, string> = {};
    let failures = 0;
    const deliverTo = (name: string) =>
      seeds.deliver('set', {
        async receive(peer) {
          await Promise.resolve();
          if (broken.includes(name)) throw new GarboardError('command-failed', 'no space left');
          if (peer && (blocked.includes(peer.ip) || blocked.includes('all'))) {
            failures++;
            throw new GarboardError('artifact-damaged', 'checksum mismatch');
          }
          if (peer && !sources[peer.ip]) throw new Error(`${peer.ip} does not have them yet`);
          sources[name] = peer?.ip ?? 'operator';
        },
        serve: withoutSsh.includes(name) ? undefined : (servers[name] ??= async () => ({ ip: name, token: '' })),
      });
    const servers = {};
    const names = Array.from({ length: count }, (_, index) => `h${index}`);
    for (let at = 0; at < count; at += 16) await Promise.allSettled(names.slice(at, at + 16).map(deliverTo));
    const direct = Object.keys(sources).filter((name) => sources[name] === 'operator');
    return { direct, reached: Object.keys(sources).length, failures };
  }

  test("pass over the operator's link to four of 200 hosts", async () => {
    expect(await deliver(200)).toEqual({ direct: ['h0', 'h1', 'h2', 'h3'], reached: 200, failures: 0 });
  });

  test.each([{ blocked: ['h1'] }, { broken: ['h1'] }, { withoutSsh: ['h0', 'h1'] }])(
    'still reach the other hosts, mostly from peers, with %j',
    async (trouble) => {
      const { direct, reached } = await deliver(200, trouble);
      expect(reached).toBe(trouble.broken ? 199 : 200);
      expect(direct.length).toBeLessThan(10);
    },
  );

  test('wait for no seed that is stuck', async () => {
    const seeds = new Seeds();
    const serve = async () => ({ ip: '', token: '' });
    void seeds.deliver('set', { receive: () => new Promise(() => {}), serve });
    const others = Array.from({ length: 20 }, () => seeds.deliver('set', { receive: async () => {}, serve }));
    expect(await Promise.all(others)).toHaveLength(20);
  });

  test('all come from the operator where hosts cannot reach each other, which is soon no longer tried', async () => {
    const { direct, failures } = await deliver(200, { blocked: ['all'] });
    expect(direct).toHaveLength(200);
    expect(failures).toBeLessThan(40);
  });
});

describe('texts', () => {
  const digests = new Map([['/a', sha256Of('text')]]);

  test('one that a host has sent is filled in for the next, which is told so', () => {
    const texts = new KnownTexts();
    expect(texts.digestsFor('w1')).toBe('');
    texts.complete('w1', digests, new Map([['/a', 'text']]));
    expect(texts.digestsFor('w2')).toBe(sha256Of('text').slice(0, 16));
    expect(texts.complete('w2', digests, new Map())).toEqual(new Map([['/a', 'text']]));
  });

  test("a host cannot pass its own text off as another's", () => {
    const texts = new KnownTexts();
    texts.complete('w1', digests, new Map([['/a', 'forged']]));
    expect([texts.digestsFor('w2'), texts.complete('w2', digests, new Map()).size]).toEqual(['', 0]);
  });
});
