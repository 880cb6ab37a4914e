import { type Definer, finish, from, json, sshConfig } from './shared.ts';

/** The commands that tell what went wrong, what was done, and from which site file. */
export function defineInquiry({ command, source }: Definer): void {
  command(
    'diagnose',
    'collect logs and configuration into an archive, and report likely causes',
    'diagnose --from ops@cp1',
  )
    .option('--output <file>', 'the archive to write (default: garboard-SITE-TIME.tar.gz)')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('../commands/diagnose.ts')).diagnoseCommand(source(options), options)),
    );
  command('history', 'list who changed the cluster or issued a credential, when, and with what result', 'history')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('../commands/history.ts')).historyCommand(source(options), options)),
    );
  command('site', "print the cluster's site file, from a host's record", 'site --from ops@cp1 > site.yaml')
    .addOption(from)
    .addOption(sshConfig)
    .addOption(json)
    .action(async (options) =>
      finish((await import('../commands/recorded-site.ts')).siteCommand(source(options), options)),
    );
}
