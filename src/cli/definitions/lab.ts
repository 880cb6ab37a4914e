import { Option } from '@commander-js/extra-typings';
import { DEFAULT_SYSTEM, LAB_SYSTEMS } from '../../lab/system-names.ts';
import { amount, type Definer, exampleOf, finish, json } from './shared.ts';

const LAB_KUBERNETES = '1.34.3';

export function defineLab({ command }: Definer): void {
  const lab = command('lab', 'run blank Linux hosts on this machine, to try garboard on', 'lab up ./lab');
  const commands = (): Promise<typeof import('../commands/lab.ts')> => import('../commands/lab.ts');
  lab
    .command('up <dir>')
    .description('start the hosts, and write site.yaml and ssh_config to the folder')
    .addHelpText(...exampleOf('lab up ./lab --workers 1 --spare 1'))
    .option('--control-planes <n>', 'hosts for the control plane and etcd: 1, 3 or 5', amount, 3)
    .option('--workers <n>', 'workers; with none, the control-plane hosts run pods', amount, 2)
    .option('--spare <n>', 'hosts that the site file does not list', amount, 0)
    .option('--kubernetes <version>', 'the version for the site file', LAB_KUBERNETES)
    .option('--systems <list>', `what the hosts run, in turn: ${LAB_SYSTEMS.join(', ')}`, DEFAULT_SYSTEM as string)
    .addOption(
      new Option('--cluster <tool>', 'have that tool make a cluster of them, to rehearse an adoption').choices([
        'kubeadm',
      ] as const),
    )
    .addOption(json)
    .action(async (dir, options) => finish((await commands()).up(dir, options)));
  lab
    .command('ls <dir>')
    .description('list the hosts, as JSON')
    .addHelpText(...exampleOf('lab ls ./lab'))
    .addOption(json)
    .action(async (dir) => finish((await commands()).list(dir)));
  const onHost = {
    stop: 'cut the power',
    start: 'boot a host',
    wipe: 're-image a host, with new host keys',
    mend: 'reconnect a host',
    disk: 'cut the power, add a blank disk, boot, and print its path',
  } as const;
  for (const verb of ['stop', 'start', 'wipe', 'mend', 'disk'] as const) {
    lab
      .command(`${verb} <dir> <host>`)
      .description(onHost[verb])
      .addHelpText(...exampleOf(`lab ${verb} ./lab w1`))
      .action(async (dir, host) => finish((await commands()).act(verb, dir, host)));
  }
  lab
    .command('cut <dir> <host>')
    .description('drop all traffic to and from a host')
    .addHelpText(...exampleOf('lab cut ./lab cp2'))
    .option('--peers', 'only from other hosts, so that this machine still reaches it')
    .action(async (dir, host, { peers }) => finish((await commands()).act(peers ? 'cutFromPeers' : 'cut', dir, host)));
  lab
    .command('save <dir> <saved>')
    .description("cut the power, and copy the hosts' disks and the lab's files to a new folder")
    .addHelpText(...exampleOf('lab save ./lab ./installed'))
    .action(async (dir, saved) => finish((await commands()).save(dir, saved)));
  lab
    .command('load <dir> <saved>')
    .description('start a new lab from a saved one')
    .addHelpText(...exampleOf('lab load ./lab ./installed'))
    .addOption(json)
    .action(async (dir, saved, options) => finish((await commands()).load(dir, saved, options)));
  lab
    .command('down <dir>')
    .description('remove every trace of the lab')
    .addHelpText(...exampleOf('lab down ./lab'))
    .action(async (dir) => finish((await commands()).down(dir)));
}
