import { expect, test } from 'vitest';
import { selectHosts } from '../../../src/cli/shared/host-selection.ts';
import { hostOf, siteOf } from '../../model/sites.ts';

const site = siteOf([hostOf('cp1', 'ce'), hostOf('w1', 'w'), { ...hostOf('w2', 'w'), group: 'infra' }]);

test.each([
  [[], { all: true }, ['cp1', 'w1', 'w2']],
  [['W2', 'w2'], {}, ['w2']],
  [[], { role: ['Worker'] }, ['w1', 'w2']],
  [['cp1'], { group: ['infra'] }, ['cp1', 'w2']],
])('%j with %j are the hosts %j', (names, flags, hosts) => {
  expect(selectHosts(site, names, flags)).toEqual(hosts);
});

test.each([
  [[], {}, /no host is chosen/],
  [['w9'], {}, /no host w9/],
  [[], { role: ['lb'] }, /no host with the role lb/],
  [[], { group: ['gpu'] }, /no host in the group gpu/],
  [['w1'], { all: true }, /--all cannot/],
])('%j with %j is a usage error', (names, flags, message) => {
  expect(() => selectHosts(site, names, flags)).toThrow(message);
});
