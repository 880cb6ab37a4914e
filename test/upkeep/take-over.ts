import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, inject, test } from 'vitest';
import { CORE, useLab, WORKER } from '../lab/support/lab.ts';
import { startNodeClient } from '../lab/support/node-client.ts';
import { inFolder, run } from '../lab/support/process.ts';
import { deployWorkload } from '../lab/support/workload.ts';

const ROOT = join(import.meta.dirname, '../..');
const NODES = ['cp1', 'cp2', 'cp3', 'w1'];

/** The tests of a cluster that an earlier release installed, which is built from the git history. */
export function testTakeOver(release: { version: string; commit: string }) {
  const lab = useLab('--workers', '1');
  const checkout = join(inject('scratch'), `release-${release.version}`);
  const backup = join(lab.directory, 'former.backup');
  const formerCommand = [join(checkout, 'dist/garboard.js'), '-f', lab.siteFile];
  const former = (...args: string[]) => inFolder(checkout, process.execPath, ...formerCommand, ...args);
  let client: Awaited<ReturnType<typeof startNodeClient>>;
  let workload: Awaited<ReturnType<typeof deployWorkload>>;
  afterAll(() => client?.stop());

  test(`garboard ${release.version} builds a cluster, and backs it up`, async () => {
    mkdirSync(checkout);
    const build = 'git -C "$0" archive "$1" | tar -x && npm ci --include=dev && npm run build';
    await inFolder(checkout, 'bash', '-o', 'pipefail', '-c', build, ROOT, release.commit);
    expect((await former('--version')).trim()).toBe(release.version);
    lab.setHosts({ cp1: CORE, cp2: CORE, cp3: [...CORE, ...WORKER], w1: WORKER });
    await former('apply', '--yes');
    workload = await deployWorkload(lab, NODES);
    await former('backup', '--output', backup);
    client = await startNodeClient(lab, 'w1');
  });

  test('the checks that it does not have yet are a note', async () => {
    expect(await lab.json(0, 'status')).toMatchObject({
      healthy: true,
      notes: expect.arrayContaining([expect.stringContaining('corruption checks are not on yet')]),
    });
  });

  test('this release takes it over with no waiver and no failed request, and keeps its history', async () => {
    await lab.apply();
    await lab.expectConverged();
    await client.expectUndisturbed();
    await workload.expectUndisturbed();
    await Promise.all([client.stop(), workload.stopProbing()]);
    expect((await lab.succeed('history', '--json')).stdout).toContain(`"${release.version}"`);
    await lab.succeed('verify');
  });

  test('the former release then refuses to change it', async () => {
    const { code, stdout } = await run(process.execPath, [...formerCommand, 'apply', '--yes', '--json']);
    expect([code, JSON.parse(stdout).refusals]).toMatchObject([4, [{ code: 'newer-record' }]]);
  });

  test('its backup is restored', async () => {
    await lab.kubectl('cp1', 'delete secret web');
    await lab.succeed('restore', backup, '--yes');
    expect(await lab.kubectl('cp1', 'get secret web -o jsonpath={.data.word}')).toBe(btoa('well-kept'));
    await lab.expectConverged();
  });
}
