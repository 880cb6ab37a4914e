import { expect, test } from 'vitest';
import { unsettledIn } from '../../../src/observe/reading-scope.ts';

test('the wait for health reads again each host whose report may yet clear, and no other', () => {
  const network = { faults: {}, peers: {} };
  const hosts = {
    well: { network, resolvesNames: true, credentials: { '/kubelet.conf': 'accepted' } },
    silent: {},
    rules: { network: { ...network, faults: { routes: 'missing' } } },
    paths: { network: { ...network, peers: { well: 'none' } } },
    dns: { resolvesNames: false },
    api: { credentials: { '/kubelet.conf': 'unanswered' } },
  };
  expect(unsettledIn({ hosts })).toEqual(['rules', 'paths', 'dns', 'api']);
});
