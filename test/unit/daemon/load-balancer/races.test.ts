import { expect, test } from 'vitest';
import { EMPTY_LEDGER, type Ledger } from '../../../../src/daemon/load-balancer/ledger.ts';
import type { Service } from '../../../../src/daemon/load-balancer/service.ts';
import { settle, showsWork } from '../../../../src/daemon/load-balancer/settle.ts';
import type { Store } from '../../../../src/daemon/load-balancer/store.ts';
import { Random } from '../../../model/histories/random.ts';
import { service } from './fixtures.ts';

const ADDRESSES = [1, 2, 3, 4].map((last) => `192.0.2.${last}`);
const POOLS = [['192.0.2.1-192.0.2.4'], ['192.0.2.1-192.0.2.2'], ['192.0.2.2-192.0.2.3'], ['192.0.2.4']];
const tick = () => new Promise((resolve) => setImmediate(resolve));

/** An API whose requests wait until the test lets one through, in any order. It remembers every state, for the caches. */
class RacingApi {
  ledger: Ledger = EMPTY_LEDGER;
  services: Service[] = [];
  revision = 1;
  readonly states: [Ledger, Service[]][] = [[EMPTY_LEDGER, []]];
  readonly waiting: ((fault?: 'before' | 'after') => void)[] = [];

  put(name: string, changed?: Service) {
    const kept = this.services.filter((each) => each.name !== name);
    this.services = changed ? [...kept, { ...changed, resourceVersion: String(++this.revision) }] : kept;
    this.states.push([this.ledger, this.services]);
  }

  #request<Result>(work: () => Result) {
    return new Promise<Result>((resolve, reject) =>
      this.waiting.push((fault) => {
        const result = fault === 'before' ? undefined : work();
        if (fault) reject(new Error('lost'));
        else resolve(result);
      }),
    );
  }

  readonly store: Store = {
    readLedger: () =>
      this.#request(() => {
        const { ledger } = this;
        const swap = (next: Ledger) =>
          this.#request(() => {
            if (this.ledger !== ledger) return false;
            this.ledger = next;
            this.states.push([next, this.services]);
            return true;
          });
        return { ledger, swap };
      }),
    listServices: () => this.#request(() => this.services),
    setStatus: ({ service: { name, resourceVersion }, addresses }) =>
      this.#request(() => {
        const live = this.services.find((each) => each.name === name && each.resourceVersion === resourceVersion);
        if (live) this.put(name, { ...live, ingress: addresses });
        return live !== undefined;
      }),
  };
}

function edit(api: RacingApi, random: Random) {
  const name = random.pick(['a', 'b', 'c', 'd', 'e']);
  const live = api.services.find((each) => each.name === name);
  const request = random.oneIn(3) ? random.pick(ADDRESSES) : '';
  const kind = random.pick(['delete', 'type', 'request', 'request']);
  if (!live) api.put(name, service(name, { uid: `${api.revision}`.padStart(5, '0'), request }));
  else if (kind === 'delete') api.put(name);
  // The API server clears the status of a Service that is no longer a LoadBalancer.
  else if (kind === 'type') api.put(name, { ...live, isOurs: !live.isOurs, ingress: [] });
  else api.put(name, { ...live, request });
}

async function race(seed: number) {
  const random = new Random(seed);
  const api = new RacingApi();
  const hosts = ['cp1', 'cp2', 'cp3'].map((host) => ({ host, pool: POOLS[0] }));
  let given = 0;
  for (let step = 0; step < 300; step++) {
    const before = api.services;
    if (random.oneIn(10)) edit(api, random);
    else if (random.oneIn(15)) random.pick(hosts).pool = random.pick(POOLS);
    else if (api.waiting.length === 0 || (api.waiting.length < 6 && random.oneIn(3))) {
      // A host may have two passes under way, as when a killed process has a request in flight.
      const own = { ...random.pick(hosts) };
      if (showsWork(own, random.pick(api.states)[0], random.pick(api.states)[1], () => false))
        settle(api.store, own).catch(() => {});
    } else {
      // Mostly the newest, so that some wait for long.
      const [deliver] = api.waiting.splice(random.oneIn(4) ? random.below(api.waiting.length) : -1, 1);
      deliver(random.oneIn(15) ? random.pick(['before', 'after'] as const) : undefined);
      await tick();
    }
    const held = api.services.flatMap(({ ingress }) => ingress);
    if (new Set(held).size < held.length) throw new Error(`seed ${seed}: an address is given twice: ${held.join()}`);
    if (held.length > before.flatMap(({ ingress }) => ingress).length) given++;
  }

  // Left alone, they come to rest, whatever pools they have.
  for (let passes = 0; ; passes++) {
    while (api.waiting.length > 0) {
      api.waiting.shift()();
      await tick();
    }
    const busy = hosts.find((own) => showsWork(own, api.ledger, api.services, () => false));
    if (!busy) break;
    if (passes > 20) throw new Error(`seed ${seed}: the allocators do not come to rest`);
    void settle(api.store, busy);
  }
  const [first, last = first] = api.ledger.pool[0].split('-');
  const pool = ADDRESSES.filter((address) => first <= address && address <= last);
  const held = api.services.flatMap(({ ingress }) => ingress);
  const free = pool.filter((address) => !held.includes(address));
  const starved = api.services.filter(
    ({ isOurs, ingress, request }) => isOurs && (request ? free.includes(request) : !ingress[0] && free.length > 0),
  );
  expect({ outside: held.filter((address) => !pool.includes(address)), starved }, `seed ${seed}`).toEqual({
    outside: [],
    starved: [],
  });
  return given;
}

test('racing allocators with stale caches, lost requests and different pools never give an address twice', async () => {
  let given = 0;
  for (let seed = 0; seed < 300; seed++) given += await race(seed);
  expect(given).toBeGreaterThan(1000);
});
