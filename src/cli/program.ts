import { Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import type { ExitCode } from '../errors.ts';
import { RELEASE } from '../release.ts';
import { parseDuration } from '../site/duration.ts';

const LAB_KUBERNETES = '1.34.3';

const collect = (value: string, earlier: string[] | undefined): string[] => [...(earlier ?? []), value];

function duration(text: string): number {
  const seconds = parseDuration(text);
  if (seconds === undefined) throw new InvalidArgumentError('Write it like 90s, 5m or 1h.');
  return seconds;
}

function amount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const json = new Option('--json', 'print the result as JSON');
const yes = new Option('-y, --yes', 'do not ask before changing anything');
const verbose = new Option('-v, --verbose', 'also show each new file');
const allow = new Option('--allow <name>', 'accept a risk by name; may repeat').argParser(collect);
const limit = new Option('--limit <host>', 'change only this host; may repeat').argParser(collect);
const timeout = new Option('--timeout <time>', 'the longest wait for a unit, Node or pod, such as 10m').argParser(
  duration,
);

async function finish(work: Promise<ExitCode>): Promise<void> {
  process.exitCode = await work;
}

/** Only definitions live here, so that `--help` loads no command's code. */
export function buildProgram(): Command<[], { file?: string[] }> {
  const program = new Command('garboard')
    .description('Install and run highly available Kubernetes on Linux hosts over SSH.')
    .version(RELEASE)
    .option('-f, --file <file>', 'the site file (default: site.yaml); may repeat, and later files win', collect)
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Add --help for the usage.')
    .exitOverride();
  const files = (): string[] => program.opts().file ?? ['site.yaml'];
  const command = (name: string, description: string, example: string): ReturnType<typeof program.command<string>> =>
    program.command(name).description(description).addHelpText('after', `\nExample:\n  garboard ${example}`);

  command('init', 'write a starter site file', 'init -f prod.yaml').action(async () =>
    finish((await import('./commands/site.ts')).init(files())),
  );
  command('validate', 'check the site file, offline', 'validate -f site.yaml -f staging.yaml')
    .addOption(json)
    .action(async (options) => finish((await import('./commands/site.ts')).validate(files(), options)));
  command('schema', "print the site file's JSON Schema", 'schema > site.schema.json')
    .addOption(json)
    .action(async () => finish((await import('./commands/site.ts')).schema()));

  command('plan', 'show what apply would change', 'plan --out reviewed.plan')
    .option('--detailed-exitcode', 'exit 2 if there are changes')
    .option('--out <file>', 'save the plan, for apply --plan')
    .addOption(allow)
    .addOption(limit)
    .addOption(verbose)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/plan.ts')).planCommand(files(), options)));
  command('apply', 'make the cluster match the site file', 'apply --allow remove-host=w3')
    .addOption(new Option('--plan <file>', 'do what a saved plan says, without asking, and no more').conflicts('limit'))
    .addOption(yes)
    .addOption(allow)
    .addOption(limit)
    .addOption(timeout)
    .addOption(verbose)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/change.ts')).applyCommand(files(), options)));
  command('status', 'show health, versions, members and certificate ages', 'status --json')
    .addOption(json)
    .action(async (options) => finish((await import('./commands/status.ts')).statusCommand(files(), options)));
  command('verify', 'prove that pods, Services and DNS work across hosts', 'verify --timeout 2m')
    .addOption(timeout)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/verify.ts')).verifyCommand(files(), options)));
  command('kubeconfig', 'print an admin kubeconfig', 'kubeconfig > admin.conf').action(async () =>
    finish((await import('./commands/kubeconfig.ts')).kubeconfigCommand(files())),
  );
  command('history', 'list who changed the cluster, when, and with what result', 'history')
    .addOption(json)
    .action(async (options) => finish((await import('./commands/history.ts')).historyCommand(files(), options)));
  command('reset', 'take garboard and the cluster off the hosts', 'reset --allow destroy-cluster')
    .addOption(yes)
    .addOption(allow)
    .addOption(json)
    .action(async (options) => finish((await import('./commands/change.ts')).resetCommand(files(), options)));

  const lab = command('lab', 'run blank Linux hosts on this machine, to try garboard on', 'lab up ./lab');
  const commands = (): Promise<typeof import('./commands/lab.ts')> => import('./commands/lab.ts');
  lab
    .command('up <dir>')
    .description('start the hosts, and write site.yaml and ssh_config to the folder')
    .option('--control-planes <n>', 'hosts for the control plane and etcd: 1, 3 or 5', amount, 3)
    .option('--workers <n>', 'workers; with none, the control-plane hosts run pods', amount, 2)
    .option('--spare <n>', 'hosts that the site file does not list', amount, 0)
    .option('--kubernetes <version>', 'the version for the site file', LAB_KUBERNETES)
    .addOption(json)
    .action(async (dir, options) => finish((await commands()).up(dir, options)));
  lab
    .command('ls <dir>')
    .description('list the hosts, as JSON')
    .addOption(json)
    .action(async (dir) => finish((await commands()).list(dir)));
  const onHost = {
    stop: 'cut the power',
    start: 'boot a host',
    wipe: 're-image a host, with new host keys',
    mend: 'reconnect a host',
  } as const;
  for (const verb of ['stop', 'start', 'wipe', 'mend'] as const) {
    lab
      .command(`${verb} <dir> <host>`)
      .description(onHost[verb])
      .action(async (dir, host) => finish((await commands()).act(verb, dir, host)));
  }
  lab
    .command('cut <dir> <host>')
    .description('drop all traffic to and from a host')
    .option('--peers', 'only from other hosts, so that this machine still reaches it')
    .action(async (dir, host, { peers }) => finish((await commands()).act(peers ? 'cutFromPeers' : 'cut', dir, host)));
  lab
    .command('down <dir>')
    .description('remove every trace of the lab')
    .action(async (dir) => finish((await commands()).down(dir)));
  return program;
}
