import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { filesOn, KUBERNETES, readCluster, startKubeadmClient } from '../lab/kubeadm/cluster.ts';
import { eventually } from '../lab/process.ts';
import { Random } from '../model/histories/random.ts';
import { playRounds, SEEDS } from './story.ts';
import { strike } from './strike.ts';
import { WatchedLab } from './watched-lab.ts';

const NODES = ['cp1', 'cp2', 'cp3', 'w1'];
const FAULTS = ['kill garboard', 'power off a host', 'cut a host off', 'cut a host from its peers', 'freeze a host'];
const ADOPT = ['apply', '--allow', 'adopt'];
const UNDO = ['adopt', '--undo'];
const COMMANDS = [ADOPT, UNDO, ADOPT, ['adopt', '--finish']];

test.for(SEEDS)(
  "seed %i: kubeadm's cluster is adopted, handed back and adopted for good, each with faults",
  async (seed) => {
    const lab = new WatchedLab(join(tmpdir(), 'garboard-test-lab'));
    onTestFinished(() => lab.discard());
    await lab.up('--cluster', 'kubeadm', '--workers', '1', '--kubernetes', KUBERNETES);
    await readCluster(lab);
    const files = await filesOn(lab, NODES);
    const expectAsBefore = async () => expect(await filesOn(lab, NODES)).toEqual(files);
    const client = await startKubeadmClient(lab, 'lb1');
    onTestFinished(() => client.stop());

    const random = new Random(seed);
    const targets = Object.fromEntries(FAULTS.map((fault) => [fault, NODES]));
    const round = (command: string[]) => async (tell: (line: string) => void) => {
      const { code } = await strike(lab, { what: command.join(' '), command, targets, listed: NODES }, random, tell);
      await eventually(() => lab.kubectl('cp1', 'wait node --all --for condition=Ready --timeout 10s'));
      if (code !== 0) await lab.succeed(...command, '--yes');
      await (command === UNDO ? expectAsBefore() : eventually(() => lab.expectConverged(), 90));
      expect(await lab.members('cp1')).toEqual(['cp1', 'cp2', 'cp3']);
      await client.expectNothingLost();
    };
    await playRounds(lab, seed, COMMANDS.map(round));
  },
);
