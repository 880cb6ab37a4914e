import { expect, test } from 'vitest';
import { Observer } from '../../../src/observe/observer.ts';
import { plan } from '../../../src/operations/read.ts';
import { endOfLifeWarnings } from '../../../src/versions/end-of-life.ts';
import { needsOf, SUPPORTED_MINORS } from '../../../src/versions/minors.ts';
import { Session } from '../../model/session.ts';
import { installedWith } from '../plan/settings.ts';

const named = (kubernetes: string, containerd: string, day: string) =>
  endOfLifeWarnings({ kubernetes, containerd }, Date.parse(`${day}T12:00Z`)).map((text) => text.split(' reached')[0]);

test('a minor is named from the day after its last', () => {
  expect(named('1.34.3', '2.3.4', '2026-10-27')).toEqual([]);
  expect(named('1.34.3', '2.3.4', '2026-10-28')).toEqual(['kubernetes 1.34']);
  expect(named('1.36.4', '2.2.4', '2027-01-01')).toEqual(['containerd 2.2']);
});

test.each(SUPPORTED_MINORS)('%s and its default containerd have a last day', (minor) => {
  expect(named(`${minor}.0`, needsOf(minor).defaults.containerd, '2099-01-01')).toHaveLength(2);
});

test('the plan of a cluster names what it runs', async () => {
  const { site, datacenter } = await installedWith({ cp1: 'ce' });
  const observed = await new Observer(new Session(datacenter, 'reader'), site).observe();
  const { warnings } = await plan(
    { site, file: '/site.yaml' },
    { observed: { ...observed, now: Date.UTC(2027, 0, 1) } },
  );
  expect(warnings).toContainEqual(expect.stringMatching(/^kubernetes 1\.34 .*2026-10-27/));
});
