import { afterAll } from 'vitest';
import { load } from '../../src/index.ts';
import { Observer } from '../../src/observe/observer.ts';
import { withRealWorld } from '../../src/observe/real-world.ts';
import { useLab } from '../lab/lab.ts';
import { testHostContract } from './host-contract.ts';

const lab = useLab('--control-planes', '1', '--workers', '0');
const [endings, runs]: [(() => void)[], Promise<void>[]] = [[], []];
afterAll(async () => {
  for (const end of endings) end();
  await Promise.all(runs);
});

testHostContract({
  async connect() {
    const loaded = await load([lab.siteFile]);
    return new Promise((resolve) => {
      runs.push(
        withRealWorld(loaded, {}, (world) => {
          resolve(new Observer(world, loaded.site).host('cp1'));
          return new Promise<void>((end) => endings.push(end));
        }),
      );
    });
  },
  edit: (path) => lab.ssh('cp1', `echo more >> ${path}`),
  remove: (path) => lab.ssh('cp1', `rm ${path}`),
  stop: (unit) => lab.ssh('cp1', `systemctl stop ${unit}`),
  async powerCycle() {
    await lab.act('stop', 'cp1');
    await lab.act('start', 'cp1');
  },
});
