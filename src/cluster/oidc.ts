import type { Site } from '../schema/site.ts';

export type OidcProvider = NonNullable<Site['apiServer']['oidc']>;

export const oidcProvidersOf = ({ oidc, oidcProviders = [] }: Site['apiServer']): OidcProvider[] =>
  oidc ? [oidc] : oidcProviders;

export const MAX_OIDC_PROVIDERS = 16;
