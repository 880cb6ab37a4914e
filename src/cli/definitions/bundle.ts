import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { ARCHITECTURES, type Architecture, SOURCES } from '../../versions/software.ts';
import { collect, type Definer, exampleOf, finish, json, keepOwnFlags } from './shared.ts';

const commands = (): Promise<typeof import('../commands/bundle.ts')> => import('../commands/bundle.ts');

function architectures(text: string, earlier: Architecture[] | undefined): Architecture[] {
  const arch = ARCHITECTURES.find((each) => each === text);
  if (!arch) throw new InvalidArgumentError(`Use ${ARCHITECTURES.join(' or ')}.`);
  return [...(earlier ?? []), arch];
}

export function defineBundle({ command, files }: Definer): void {
  const bundle = command(
    'bundle',
    'write one file with all that an offline installation needs',
    'bundle --output prod.bundle',
  )
    .option('--output <file>', 'the file to write (required)')
    .option('--arch <name>', "the hosts' architecture (default: amd64); may repeat", architectures)
    .option('--system <name>', 'fetch its OS packages (default: debian-13), or none; may repeat', collect)
    .option('--packages <system=dir>', 'add a repository of your own, as in rocky-9=./rpms; may repeat', collect)
    .option(
      '--upgrade-from <version>',
      'also add this version and the intermediate versions, as in 1.32.3 or etcd=3.5.16; may repeat',
      collect,
    )
    .addOption(
      new Option('--source <name>', "where to fetch from (default: the site's, or its lock file's)").choices(SOURCES),
    )
    .addOption(json)
    .action(async (options) => finish((await commands()).bundleCommand(files(), options)));
  keepOwnFlags(bundle);
  bundle
    .command('verify <file>')
    .description("check a bundle's integrity, and list its contents; needs no site file")
    .addHelpText(...exampleOf('bundle verify prod.bundle'))
    .action(async (file) => finish((await commands()).verifyCommand(file, bundle.opts())));
}
