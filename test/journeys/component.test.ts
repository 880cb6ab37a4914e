import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { editHost, listen, reaches } from '../lab/checks.ts';
import { ROOT } from '../lab/package.ts';
import { inFolder } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

// Follows docs/contributing.md in a copy of the checkout, with the code that the page shows.
const lab = useSavedLab('single');
const [UNIT, PORT, FILE] = ['garboard-banner', 7500, '/etc/garboard/banner.txt'];

const banner = () => lab.ssh('spare1', `timeout 5 cat < /dev/tcp/${lab.ips.cp1}/${PORT}`);
const unitInStatus = async (code: number) => (await lab.json(code, 'status')).hosts[0].units[UNIT];
const roles = () => lab.kubectl('cp1', 'get clusterrole garboard:banner --ignore-not-found -o name');

test('a component is declared in one folder, and listed in the index', async () => {
  const checkout = join(inject('scratch'), 'with-a-component');
  for (const path of ['src', 'scripts', 'package.json', 'tsconfig.json'])
    cpSync(join(ROOT, path), join(checkout, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  const page = readFileSync(join(ROOT, 'docs/contributing.md'), 'utf8');
  const [declaration, listing] = [...page.matchAll(/^```(?:ts|diff)\n([^]*?)^```/gm)].map(([, code]) => code);
  mkdirSync(join(checkout, 'src/components/banner'));
  writeFileSync(join(checkout, 'src/components/banner/banner.ts'), declaration);
  const index = join(checkout, 'src/components/index.ts');
  // Each added line goes after the line that the page shows above it.
  for (const [, above, added] of listing.matchAll(/^ (.*\n)\+(.*\n)/gm))
    writeFileSync(index, readFileSync(index, 'utf8').replace(above, above + added));
  await inFolder(checkout, process.execPath, 'scripts/build.js');
  lab.cli = join(checkout, 'dist/garboard.js');
  expect((await lab.json(0, 'plan')).steps).toEqual([]);
});

test('it is planned, started, opened in the firewall, and shown by status', async () => {
  lab.edit({ firewall: {}, groups: { edge: {} } });
  editHost(lab, 'cp1', { group: 'edge' });
  expect((await lab.json(0, 'plan')).steps.map(({ id }) => id)).toContain(`start:${UNIT}:cp1`);
  await lab.apply();
  await listen(lab, 'cp1', PORT + 1);
  expect([await banner(), await reaches(lab, 'spare1', lab.ips.cp1, PORT + 1)]).toEqual(['cp1 of lab', false]);
  expect([await unitInStatus(0), await roles()]).toEqual([
    'healthy',
    'clusterrole.rbac.authorization.k8s.io/garboard:banner',
  ]);
});

test('it is repaired after drift', async () => {
  await lab.ssh('cp1', `echo other > ${FILE}; systemctl stop ${UNIT}`);
  expect(await unitInStatus(1)).toBe('stopped');
  await lab.apply();
  expect(await banner()).toBe('cp1 of lab');
});

test('it is removed from a host that no longer runs it, with its port and its objects', async () => {
  editHost(lab, 'cp1', { group: undefined });
  await lab.apply();
  const traces = `ls ${FILE} /etc/systemd/system/${UNIT}* 2> /dev/null || true; ss -Hlnt sport = ${PORT}; nft list ruleset | grep ${PORT} || true`;
  expect([await lab.ssh('cp1', traces), await roles(), await unitInStatus(0)]).toEqual(['', '', undefined]);
  await lab.expectConverged();
});
