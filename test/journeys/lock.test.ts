import { expect, test } from 'vitest';
import { apply, load } from '../../src/index.ts';
import { Observer } from '../../src/observe/observer.ts';
import { withRealWorld } from '../../src/observe/real-world.ts';
import { useLab } from '../lab/lab.ts';
import { started } from '../lab/progress.ts';

const lab = useLab('--control-planes', '1', '--workers', '1');
const holder = (runId: string) => ({
  runId,
  operator: 'someone@somewhere',
  command: 'apply',
  since: '2030-01-01T00:00:00Z',
});

test('a holder that is killed frees the lock at once', async () => {
  await lab.killApplyAt(started('record'));
  // Far less than the time for which an unreachable holder keeps it.
  expect((await lab.trySsh('cp1', 'flock --wait 10 /run/garboard/lock true')).code).toBe(0);
});

test('a run that waits for approval holds the lock, and is named', async () => {
  const outcome = await apply(await load([lab.siteFile]), {
    async approve() {
      expect((await lab.json(5, 'reset', '--yes', '--allow', 'destroy-cluster')).error).toMatchObject({
        code: 'locked',
        message: expect.stringMatching(/cp1.*@.*apply/),
      });
      await lab.json(0, 'plan');
      return false;
    },
  });
  expect(outcome).toMatchObject({ status: 'declined', ran: [] });
});

test('a holder that is cut off loses the lock within 30 s', async () => {
  const loaded = await load([lab.siteFile]);
  await withRealWorld(loaded, {}, async (world) => {
    const lease = await new Observer(world, loaded.site).host('cp1').lock(holder('cut-off'));
    // The host itself tries for the lock, since nobody can reach it meanwhile.
    const attempt =
      'until [ -e /run/cut ]; do sleep 0.1; done; flock --nonblock /run/garboard/lock true; echo $?; flock --wait 30 /run/garboard/lock true; echo $?';
    await lab.ssh(
      'cp1',
      `systemd-run --quiet --unit contender --property StandardOutput=file:/run/contender sh -c '${attempt.replaceAll('$', '$$$$')}'`,
    );
    await lab.ssh('cp1', 'systemd-run --quiet --on-active 3 --timer-property AccuracySec=100ms touch /run/cut');
    await lab.act('cut', 'cp1');
    await world.sleep(36_000);
    await lab.act('mend', 'cp1');
    expect(await lab.ssh('cp1', 'cat /run/contender')).toBe('1\n0');
    expect('isHeld' in lease && lease.isHeld()).toBe(false);
  });
});

test('a run that has lost the lock can change nothing, even over a connection that still works', async () => {
  const loaded = await load([lab.siteFile]);
  await withRealWorld(loaded, {}, async (world) => {
    const host = new Observer(world, loaded.site).host('cp1');
    const lease = await host.lock(holder('former'));
    await host.setEtcdBootstrap('while it holds the lock');
    if ('release' in lease) await lease.release();
    await withRealWorld(loaded, {}, async (other) => {
      expect(await new Observer(other, loaded.site).host('cp1').lock(holder('next'))).toHaveProperty('release');
      await expect(host.setEtcdBootstrap('afterwards')).rejects.toMatchObject({ code: 'lock-lost' });
    });
    expect(await lab.ssh('cp1', 'cat /etc/garboard/etcd-bootstrap.env')).toBe('while it holds the lock');
  });
});
