import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, inject, test } from 'vitest';
import { makeDue } from './daemon.ts';
import { CORE, useLab, WORKER } from './lab.ts';
import { startNodeClient } from './node-client.ts';
import { ROOT } from './package.ts';
import { eventually, inFolder, run } from './process.ts';
import { deployWorkload } from './workload.ts';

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

  /** From the runtime itself, since the API may lag: the ID and process of each container, and what it runs. */
  const list = `ctr -n k8s.io tasks list | awk '$3 == "RUNNING" { print $1, $2 }' | sort | while read -r id pid; do echo "$id $pid $(cat /proc/$pid/comm)"; done`;
  const containers = () => Promise.all(NODES.map((host) => lab.ssh(host, list)));

  test(`garboard ${release.version} builds a cluster, and backs it up`, async () => {
    mkdirSync(checkout);
    const build =
      'git -C "$0" archive "$1" | tar -x && npm ci --include=dev --ignore-scripts && node scripts/build.js --no-types';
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
      notes: expect.arrayContaining([expect.stringMatching(/corruption.*cp1, cp2, cp3/)]),
    });
  });

  test('this release takes it over with no waiver, no pod restarted and no failed request, and keeps its history', async () => {
    const before = await containers();
    expect(before.join()).toContain('coredns');
    await lab.apply();
    expect(await containers()).toEqual(before);
    await lab.expectConverged();
    expect((await lab.json(0, 'status')).backup).toMatchObject({ scheduled: true, lastGood: expect.any(String) });
    await client.expectUndisturbed();
    await workload.expectUndisturbed();
    await Promise.all([client.stop(), workload.stopProbing()]);
    expect((await lab.succeed('history', '--json')).stdout).toContain(`"${release.version}"`);
  });

  test('its certificates now renew themselves', async () => {
    const credential = () => lab.ssh('cp2', 'sha256sum /etc/kubernetes/pki/kubelet-client.pem');
    const before = await credential();
    await makeDue(lab, 'cp2');
    await eventually(async () => expect(await credential()).not.toBe(before), 60);
    await eventually(
      async () => expect((await lab.succeed('history')).stdout).toContain('the kubelet on cp2 shows'),
      90,
    );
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
