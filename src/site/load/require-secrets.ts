import { type Problem, SiteError } from '../../errors/site-error.ts';
import { secretsIn } from '../../util/secret.ts';
import type { LoadedSite } from './load.ts';

/**
 * For the commands that write secrets and files to hosts, or compare them. Throws a `SiteError` if one in `part`
 * has no value.
 */
export function requireSecrets({ site, file }: LoadedSite, part: object = site): void {
  const problems = secretsIn(part).flatMap(([path, secret]): Problem[] => {
    // A password for sudo is missed only where sudo asks for it.
    if (secret.reveal() !== undefined || path.endsWith('ssh.sudoPassword')) return [];
    if (secret.problems.length > 0) return secret.problems;
    const message = `the cluster's record does not contain the value of ${secret.reference}`;
    return [{ file, line: 1, column: 1, path, message, fix: 'Use a site file, with -f.' }];
  });
  if (problems.length > 0) throw new SiteError(problems);
}
