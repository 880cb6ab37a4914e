import type { Site } from '../schema/site.ts';

export type OidcProvider = NonNullable<Site['apiServer']['oidc']>;

export const oidcProvidersOf = ({ oidc, oidcProviders = [] }: Site['apiServer']): OidcProvider[] =>
  oidc ? [oidc] : oidcProviders;

export const groupsPrefixOf = ({ prefix, groupsPrefix = prefix }: OidcProvider): string => groupsPrefix;

/** Without flags for them, the API server puts the issuer before any name but an address, and nothing before groups. */
export function prefixesOfFlags(flags: Record<string, string | undefined>): { prefix: string; groupsPrefix: string } {
  const { 'oidc-username-prefix': given, 'oidc-username-claim': claim, 'oidc-issuer-url': issuer } = flags;
  return {
    prefix: given || (claim === 'email' ? '-' : `${issuer}#`),
    groupsPrefix: flags['oidc-groups-prefix'] || '-',
  };
}

export const MAX_OIDC_PROVIDERS = 16;
