import { collect, type Definer, finish, json } from './shared.ts';

/** The commands that write, explain and check a site file. */
export function defineSiteFile({ command, files }: Definer): void {
  command('init', 'write a starter site file', 'init --user ops --control-plane 192.0.2.11 --worker db1=192.0.2.21')
    .option(
      '--control-plane <hosts>',
      'hosts for the control plane and etcd, as [NAME=]IP with commas; may repeat',
      collect,
    )
    .option('--worker <hosts>', 'workers, likewise; with none, the control-plane hosts run pods', collect)
    .option('--user <name>', 'the SSH user, which is root or has sudo')
    .action(async (options) => finish((await import('../commands/init.ts')).init(files(), options)));
  command('explain', 'explain a key of the site file', 'explain backup.s3')
    .argument('[key]', 'its path; with none, the top-level keys are listed')
    .addOption(json)
    .action(async (key, options) => finish((await import('../commands/site.ts')).explain(key, options)));
  command('validate', 'check the site file, offline', 'validate -f site.yaml -f staging.yaml')
    .addOption(json)
    .action(async (options) => finish((await import('../commands/site.ts')).validate(files(), options)));
  command('schema', "print the site file's JSON Schema", 'schema > site.schema.json')
    .addOption(json)
    .action(async () => finish((await import('../commands/site.ts')).schema()));
}
