import { prefixesOfFlags } from '../../cluster/oidc.ts';
import { badSource } from '../core/bad-source.ts';
import type { Setting } from '../core/setting.ts';
import { type Draft, defaultOf } from '../write/draft.ts';

const KEYS = new Map(
  Object.entries({
    'oidc-issuer-url': 'issuerUrl',
    'oidc-client-id': 'clientId',
    'oidc-username-claim': 'usernameClaim',
    'oidc-groups-claim': 'groupsClaim',
    'oidc-username-prefix': 'prefix',
    'oidc-groups-prefix': 'groupsPrefix',
  }).map(([flag, key]) => [flag, `apiServer.oidc.${key}`]),
);

/** Returns whether the site file has a key for the flag. */
export function carryOidcFlag(draft: Draft, name: string, value: Setting): boolean {
  // An adoption lists it among what blocks it.
  if (name === 'oidc-required-claim' && !draft.isRunning)
    throw badSource(
      value.place ?? value.path,
      `${value.path} has no counterpart, and without it more tokens would be accepted`,
      'Have the provider give tokens for this client only to those users. Then remove the flag, and import again.',
    );
  if (name === 'oidc-ca-file' && !draft.isRunning) {
    carryOidcCa(draft, value);
    return true;
  }
  const key = KEYS.get(name);
  // To the API server, - as the groups' prefix is that character. With none, a provider could name any group.
  if (key && name === 'oidc-groups-prefix' && value.text === '-') {
    const cause = 'puts a hyphen before each group, and in a site file - means no prefix';
    if (draft.isRunning)
      throw badSource(
        value.place ?? value.path,
        `${value.path} ${cause}`,
        'Remove it or give another prefix, and try again.',
      );
    draft.set(key, 'oidc:', value, `it ${cause}, so groups now start with oidc: and their bindings must too`);
    return true;
  }
  if (key) draft.carry(key, value);
  return key !== undefined;
}

export function carryOidcCa(draft: Draft, setting: Setting): void {
  const file = { name: 'OIDC_CA_FILE', holds: "the OpenID provider's CA, in PEM", needs: 'apiServer.oidc.issuerUrl' };
  draft.carryFile('apiServer.oidc.ca', setting, file);
}

/** garboard's default prefix would give every user and group another name, so Kubernetes' own are written out. */
export function completeOidc(draft: Draft): void {
  const flags = Object.fromEntries([...KEYS].map(([flag, key]) => [flag, draft.textAt(key)]));
  if (!flags['oidc-issuer-url'] || !flags['oidc-client-id']) return;
  const { prefix, groupsPrefix } = prefixesOfFlags(flags);
  const from = defaultOf('the API server');
  draft.set('apiServer.oidc.prefix', prefix, from);
  if (flags['oidc-groups-claim'] && groupsPrefix !== prefix)
    draft.set('apiServer.oidc.groupsPrefix', groupsPrefix, from);
}
