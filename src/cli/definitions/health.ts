import { Option } from '@commander-js/extra-typings';
import { type Definer, finish, from, json, sshConfig, timeout } from './shared.ts';

export function defineHealth({ command, source }: Definer): void {
  command('status', 'show health, versions, members and certificate ages', 'status --json')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .addOption(new Option('--oneline', 'print one line, for a monitor').conflicts('json'))
    .addOption(new Option('--watch', 'look again every 5 seconds, until Ctrl-C').conflicts('json'))
    .action(async (options) => finish((await import('../commands/status.ts')).statusCommand(source(options), options)));
  command('verify', 'test every network path that a workload uses', 'verify --timeout 2m')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(timeout)
    .addOption(json)
    .action(async (options) => finish((await import('../commands/verify.ts')).verifyCommand(source(options), options)));
}
