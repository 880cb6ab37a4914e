import { WrittenSecret } from '../../schema/fields/secret-fields.ts';
import type { OpenStack } from '../../schema/openstack-schema.ts';
import type { StackFile } from '../../schema/stack-file.ts';

/** The cloud.conf of OpenStack's cloud controller. Like its secret, it may have no value. */
export function cloudConfigOf(
  { credentialId, credentialSecret }: NonNullable<OpenStack['controller']>,
  { authUrl, region, subnet }: StackFile['cloud'],
): WrittenSecret {
  const secret = credentialSecret.reveal();
  const setting = (key: string, value: string | undefined): string[] =>
    value === undefined ? [] : [`${key}="${value.replace(/["\\]/g, '\\$&')}"`];
  const lines = [
    '[Global]',
    ...setting('auth-url', authUrl),
    ...setting('region', region),
    ...setting('application-credential-id', credentialId),
    ...setting('application-credential-secret', secret),
    '[LoadBalancer]',
    ...setting('subnet-id', subnet),
  ];
  return new WrittenSecret('cloud.conf', secret && `${lines.join('\n')}\n`, credentialSecret.problems);
}
