import { describe, expect, test } from 'vitest';
import { allocate } from '../../../../src/daemon/load-balancer/allocate.ts';
import {
  dataOf,
  EMPTY_LEDGER,
  type Ledger,
  ledgerOf,
  withPoolOf,
} from '../../../../src/daemon/load-balancer/ledger.ts';
import { type ApiService, type Service, serviceOf } from '../../../../src/daemon/load-balancer/service.ts';
import { ledgerWith, service } from './fixtures.ts';

const [A, B, C] = ['192.0.2.0', '192.0.2.1', '192.0.2.2'];
const TWO = ledgerWith(`${A}-${B}`);
const SIX = '2001:db8::-2001:db8::ffff:ffff:ffff:ffff';

/** Runs passes until one changes nothing. */
function settled(ledger: Ledger, services: Service[]) {
  const next = allocate(ledger, services);
  if (next.changes.length > 0) {
    const written = new Map(next.changes.map((change) => [change.service, change.addresses]));
    return settled(
      next.ledger,
      services.map((each) =>
        written.has(each) ? { ...each, ingress: written.get(each), resourceVersion: `${each.resourceVersion}1` } : each,
      ),
    );
  }
  return {
    ledger: next.ledger,
    services,
    addresses: Object.fromEntries(services.map(({ name, ingress }) => [name, ingress.join()])),
    warnings: next.warnings.map((warning) => `${warning.service.name} ${warning.reason}`),
  };
}

test('every address of the pool is used, the oldest Service first, and one that waits gets the next that is free', () => {
  const full = settled(TWO, [service('c'), service('b'), service('a')]);
  expect(full).toMatchObject({ addresses: { a: A, b: B, c: '' }, warnings: ['c AddressPoolExhausted'] });
  expect(settled(full.ledger, full.services.slice(0, 2))).toMatchObject({ addresses: { b: B, c: A }, warnings: [] });
});

test('a Service that changes its type gives its address back', () => {
  const { ledger } = settled(TWO, [service('a')]);
  expect(allocate(ledger, []).ledger.claims).toEqual({});
});

test("another class's Service is left alone, and its addresses and anyone's externalIPs are taken", () => {
  const others = [service('a', { isOurs: false, ingress: [A] }), service('b', { isOurs: false, externalIps: [B] })];
  const { addresses, ledger } = settled(ledgerWith(`${A}-${C}`), [...others, service('c')]);
  expect([addresses, Object.keys(ledger.claims)]).toEqual([{ a: A, b: '', c: C }, [C]]);
});

describe('a request', () => {
  test('comes before automatic assignment', () => {
    expect(settled(TWO, [service('a'), service('b', { request: A })]).addresses).toEqual({ a: B, b: A });
  });

  test('for an address in use waits for it', () => {
    const waiting = settled(TWO, [service('a', { ingress: [A] }), service('c', { request: A })]);
    expect(waiting).toMatchObject({ addresses: { a: A, c: '' }, warnings: ['c AddressInUse'] });
    expect(settled(waiting.ledger, [service('b'), waiting.services[1]]).addresses).toEqual({ b: B, c: A });
  });

  test('moves a Service, whose old address is free only once its status has changed', () => {
    const services = [service('a', { ingress: [A], request: B }), service('b')];
    expect(allocate(TWO, services).changes.map((change) => change.service.name)).toEqual(['a']);
    expect(settled(TWO, services).addresses).toEqual({ a: B, b: A });
  });

  test.each([
    [C, 'AddressNotInPool'],
    ['web', 'InvalidAddressRequest'],
    [`${A},${B}`, 'InvalidAddressRequest'],
    ['2001:db8::1', 'InvalidAddressRequest'],
    ['192.0.2.01', 'InvalidAddressRequest'],
  ])('for %s gives %s and no address, and takes none away', (request, reason) => {
    expect(settled(TWO, [service('a', { request }), service('b', { request, ingress: [B] })])).toMatchObject({
      addresses: { a: '', b: B },
      warnings: [`a ${reason}`, `b ${reason}`],
    });
  });

  test('in the annotation wins over loadBalancerIP', () => {
    const raw = {
      metadata: { annotations: { 'garboard/load-balancer-ips': B } },
      spec: { type: 'LoadBalancer', loadBalancerIP: A },
    };
    expect(serviceOf(raw as unknown as ApiService)?.request).toBe(B);
  });
});

describe('IP families', () => {
  test('are followed in their order, from a pool of any size, and a request may name one of them', () => {
    const services = [
      service('a', { families: [6, 4] }),
      service('b', { families: [4, 6], request: '2001:DB8:0::FF' }),
    ];
    expect(settled(ledgerWith(`${A}-${B}`, SIX), services).addresses).toEqual({
      a: `2001:db8::,${B}`,
      b: `${A},2001:db8::ff`,
    });
  });

  test('that the pool lacks are a fault only if they are needed', () => {
    const services = [
      service('a', { families: [4, 6] }),
      service('b', { families: [4, 6], needsAllFamilies: true }),
      service('c', { families: [6] }),
    ];
    expect(settled(TWO, services)).toMatchObject({
      addresses: { a: A, b: B, c: '' },
      warnings: ['b AddressPoolExhausted', 'c AddressPoolExhausted'],
    });
  });
});

test('a pool that shrinks moves only the Services that it no longer covers', () => {
  const { ledger, services } = settled(TWO, [service('a'), service('b')]);
  expect(settled({ ...ledger, pool: [`${B}-${C}`] }, services).addresses).toEqual({ a: C, b: B });
  expect(settled({ ...ledger, pool: [B] }, services).addresses).toEqual({ a: '', b: B });
});

test('254 addresses of a family are in use at most, each with a slot of its own', () => {
  const services = Array.from({ length: 255 }, (_, index) => service(`s${1000 + index}`));
  const { ledger, warnings } = settled(ledgerWith('10.0.0.0-10.0.3.255', SIX), [
    ...services,
    service('z', { families: [6] }),
  ]);
  expect(warnings).toEqual(['s1254 TooManyAddresses']);
  const slots = Object.entries(ledger.claims).map(([address, { slot }]) => `${address.includes(':')} ${slot}`);
  expect(new Set(slots).size).toBe(255);
});

test('an address keeps its slot when the one that it collided with goes', () => {
  const [first, second] = ['10.0.0.1', '10.0.0.255'];
  const both = settled(ledgerWith('10.0.0.0-10.0.0.255'), [
    service('a', { request: first }),
    service('b', { request: second }),
  ]);
  expect(both.ledger.claims[second].slot).toBe(both.ledger.claims[first].slot + 1);
  expect(settled(both.ledger, both.services.slice(1)).ledger.claims).toEqual({ [second]: both.ledger.claims[second] });
});

describe('the ledger', () => {
  test('is rebuilt from the statuses, and of two with one address the older keeps it', () => {
    expect(settled(TWO, [service('b', { ingress: [B] }), service('a', { ingress: [B] })]).addresses).toEqual({
      a: B,
      b: A,
    });
  });

  test('settles that, where it names one', () => {
    const { ledger } = settled(TWO, [service('b', { ingress: [B] })]);
    expect(settled(ledger, [service('b', { ingress: [B] }), service('a', { ingress: [B] })]).addresses).toEqual({
      a: A,
      b: B,
    });
  });

  test('keeps an address while a write of it may still arrive', () => {
    const promised = allocate(TWO, [service('a')]).ledger;
    const shrunk = allocate({ ...promised, pool: [B] }, [service('a')]).ledger;
    expect(Object.keys(shrunk.claims)).toEqual([A, B]);
    const written = service('a', { ingress: [B], resourceVersion: '2' });
    expect(Object.keys(allocate(shrunk, [written]).ledger.claims)).toEqual([B]);
  });

  test('gets back an address that was promised and is no longer needed, by a write that moves nothing', () => {
    const holder = service('a', { ingress: [A] });
    const promised = allocate(ledgerWith(B), [holder]).ledger;
    expect(settled({ ...promised, pool: TWO.pool }, [holder, service('b')]).addresses).toEqual({ a: A, b: B });
  });

  test('has the pool of the host whose settings changed last', () => {
    const agreed = withPoolOf(withPoolOf(EMPTY_LEDGER, 'cp1', [A]), 'cp2', [A]);
    expect(withPoolOf(withPoolOf(agreed, 'cp1', [B]), 'cp2', [A]).pool).toEqual([B]);
  });

  test('reads what was written, and takes anything else for lost', () => {
    const ledger = withPoolOf(settled(TWO, [service('a')]).ledger, 'cp1', TWO.pool);
    expect(ledgerOf({ data: dataOf(ledger) })).toEqual(ledger);
    for (const claims of [
      '{',
      '7',
      '"text"',
      '{"x":{"uid":"a","slot":1}}',
      `{"${A}":null}`,
      `{"${A}":{"uid":"a","slot":255}}`,
    ])
      expect(ledgerOf({ data: { claims, pool: 'x-y', hostPools: '{"cp1":""}' } })).toEqual(EMPTY_LEDGER);
  });
});
