import { firstSet, type Setting } from '../core/setting.ts';
import { carryOidcCa } from '../map/oidc.ts';
import type { Draft } from '../write/draft.ts';

/** OpenShift puts no prefix before a name, and a site may have only one provider without a prefix. */
export function carryIdentityProviders(draft: Draft, providers: Setting): void {
  // With `lookup`, only users whom an administrator has listed may sign in, where the API server would accept all.
  const provider = providers
    .items()
    .find((each) => each.get('kind').text === 'OpenIDIdentityProvider' && each.get('mappingMethod').text !== 'lookup');
  if (provider) carryProvider(draft, provider);
  draft.report.drop(providers, 'only OpenID Connect is supported; see apiServer.oidc and apiServer.oidcProviders');
}

function carryProvider(draft: Draft, provider: Setting): void {
  const client = firstSet(provider.get('clientID'), provider.get('client_id'));
  const claims = provider.get('claims');
  const [claim] = [...claims.get('preferredUsername').items(), ...claims.get('id').items()];
  if (!client.text || !claim?.text) return;
  const issuer = draft.variable('OIDC_ISSUER_URL', 'the OpenID provider, exactly as its tokens name it');
  draft.set('apiServer.oidc.issuerUrl', issuer, provider.get('kind'), 'the source has no issuer, so it is a variable');
  draft.carry('apiServer.oidc.clientId', client);
  const why =
    "users keep their names, but nothing ties a name to its first owner, so check that they cannot edit this claim. OpenShift's groups are gone";
  draft.carry('apiServer.oidc.usernameClaim', claim, why);
  draft.set('apiServer.oidc.prefix', '-', provider.get('kind'));
  carryOidcCa(draft, provider.get('ca'));
  // The rest is for the sign-in, which is now the client's job.
  provider.settle();
}
