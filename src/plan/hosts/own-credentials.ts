import { rotationIn } from '../../cluster/in-progress.ts';
import { type AuthorityName, DAY_MS } from '../../cluster/keys.ts';
import type { HostState } from '../../cluster/observed.ts';
import { loginFiles, loginPath } from '../../components/index.ts';
import type { Site, SiteHost } from '../../schema/site.ts';
import { namesOf } from '../../util/compare.ts';
import { digestOf } from '../../util/digest.ts';
import { isoTime } from '../../util/time.ts';
import type { PlanContext } from '../core/context.ts';
import type { Refusal } from '../core/step.ts';
import { unlessAllowed } from '../core/waivers.ts';

// What the operator brings, rather than garboard: registry logins, CAs, and certificates for etcd.

const WARNING_MS = 30 * DAY_MS;

/** The logins that `replaceCredentials: false` leaves as the host has them. */
export function keptLoginsOf({ registries }: Site, { files }: HostState): Record<string, string> | undefined {
  let kept: Record<string, string> | undefined;
  for (const name in registries) {
    const state = files[loginPath(name)];
    if (state?.condition === 'intact' && registries[name]?.replaceCredentials === false)
      kept = { ...kept, [loginPath(name)]: state.recipe };
  }
  return kept;
}

export function keptLoginWarnings({ site, live }: PlanContext): string[] {
  return Object.entries(site.registries).flatMap(([name, registry]) => {
    const [file] = loginFiles({ [name]: registry });
    const others = live.filter(
      ({ state }) => file && (keptLoginsOf(site, state)?.[file.path] ?? file.recipe) !== file.recipe,
    );
    return others.length > 0
      ? `${namesOf(others)}: the login for ${name} differs from the site file's, and is kept. To replace it, remove replaceCredentials: false.`
      : [];
  });
}

/** A rotation makes each CA that the site file does not name. Once it has begun, its CAs are chosen. */
export function checkOwnAuthorities({ site, record, allow, runId }: PlanContext, own: AuthorityName[]): Refusal[] {
  if (rotationIn(record)?.what === 'ca' || record?.lastRun === runId) return [];
  return own
    .filter((name) => !site.pki[name])
    .flatMap((name) =>
      unlessAllowed(
        `change-setting=pki.${name}`,
        allow,
        `pki.${name} is not set, so a CA of garboard's would replace your own`,
        `Set pki.${name} to the files of your next CA, or of the present one to keep it.`,
      ),
    );
}

/** garboard's own certificate stands in meanwhile, so that neither a rotation nor a lapse can lock etcd. */
export function whyNotOwnCertificate(
  { keys, observed }: PlanContext,
  { etcdCertificate }: SiteHost,
): string | undefined {
  const text = etcdCertificate?.cert.reveal();
  if (!etcdCertificate || text === undefined) return undefined;
  const [, issuer = ''] = text.split(/(?=-----BEGIN)/);
  if (digestOf(issuer) !== keys.etcd) return 'its issuer is not the CA that etcd uses now';
  return (etcdCertificate.cert.expires ?? 0) <= observed.now ? 'it has expired' : undefined;
}

export function ownCertificateWarnings(context: PlanContext): string[] {
  const { record, site, observed } = context;
  return site.hosts.flatMap((host) => {
    const expires = host.etcdCertificate?.cert.expires;
    if (expires === undefined || !record) return [];
    const reason = whyNotOwnCertificate(context, host);
    if (reason)
      return `${host.name} gets a certificate from garboard in place of its etcdCertificate, since ${reason}.`;
    return expires - observed.now < WARNING_MS
      ? `The etcdCertificate of ${host.name} expires at ${isoTime(expires)}: renew it, and apply.`
      : [];
  });
}
