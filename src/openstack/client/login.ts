import { badSettings, type CloudSettings } from './settings.ts';

export interface Login {
  /** Ends in `/v3`. */
  authUrl: string;
  body: object;
  isApplicationCredential: boolean;
}

/** The request for a token. Nothing here repeats a secret in a message. */
export function loginOf({ values, origin }: CloudSettings): Login {
  const lack = (...keys: string[]): never => {
    const variables = keys.map((key) => `OS_${key.toUpperCase()}`).join(' or ');
    throw badSettings(
      `there is no ${keys.join(' or ')} in ${origin}`,
      `Set it in clouds.yaml, under the cloud that openstack.cloud or OS_CLOUD names. If you name no cloud, set ${variables}.`,
    );
  };
  const need = (key: string): string => values[key] ?? lack(key);
  const domainOf = (owner: 'user' | 'project'): object => {
    const [id, name] = [values[`${owner}_domain_id`], values[`${owner}_domain_name`]];
    if (id ?? name) return id ? { id } : { name };
    return values.domain_name
      ? { name: values.domain_name }
      : { id: values.domain_id ?? values.default_domain ?? 'default' };
  };
  const user = (): object =>
    values.user_id
      ? { id: values.user_id }
      : { name: values.username ?? lack('username', 'user_id'), domain: domainOf('user') };
  const scope = (): object => ({
    project: values.project_id
      ? { id: values.project_id }
      : { name: values.project_name ?? lack('project_name', 'project_id'), domain: domainOf('project') },
  });

  const url = URL.canParse(need('auth_url')) ? new URL(need('auth_url')) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username)
    throw badSettings(
      `auth_url in ${origin} is not an http or https URL`,
      'Write it as in https://cloud.example.com:5000/v3.',
    );
  if (/^(false|no|off|0)$/i.test(values.verify ?? '') || /^(true|yes|on|1)$/i.test(values.insecure ?? '')) {
    throw badSettings(
      `TLS certificate verification is turned off in ${origin}, so the credentials could be intercepted`,
      "Remove verify or insecure, and give the cloud's CA as cacert or openstack.ca.",
    );
  }
  const authUrl = `${url.origin}${url.pathname.replace(/(\/v3)?\/*$/, '')}/v3`;
  const guess = values.application_credential_secret
    ? 'applicationcredential'
    : values.token && !values.password
      ? 'token'
      : 'password';
  const type = values.auth_type?.toLowerCase().replace(/^v3/, '') ?? guess;
  const login = (method: string, identity: object, isScoped: boolean): Login => ({
    authUrl,
    body: { auth: { identity: { methods: [method], [method]: identity }, ...(isScoped && { scope: scope() }) } },
    isApplicationCredential: !isScoped,
  });
  if (type === 'password') return login('password', { user: { ...user(), password: need('password') } }, true);
  if (type === 'token') return login('token', { id: need('token') }, true);
  if (type !== 'applicationcredential')
    throw badSettings(
      `garboard does not support the auth_type ${values.auth_type}, which is set in ${origin}`,
      'Use password, token or v3applicationcredential.',
    );
  const name = values.application_credential_id ? undefined : values.application_credential_name;
  const which = name ? { name, user: user() } : { id: need('application_credential_id') };
  return login('application_credential', { ...which, secret: need('application_credential_secret') }, false);
}
