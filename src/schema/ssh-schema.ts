import * as z from 'zod';
import { Diagnostic } from '../errors/diagnostic.ts';
import { NO_BASTION, type SshDestination, splitDestination } from '../util/ssh-destination.ts';
import { port } from './fields/address-fields.ts';
import { field } from './fields/field.ts';
import { secretField } from './fields/secret-fields.ts';
import { filePath, sshAddress, sshUser } from './fields/value-fields.ts';

const FORM = 'Write [user@]address[:port], or a name from the SSH configuration.';
const destination = z.object({ address: sshAddress, user: sshUser.optional(), port: port().optional() });

export function readDestination(text: string): SshDestination | Diagnostic {
  const { data, error } = destination.safeParse(splitDestination(text));
  if (!data) return new Diagnostic(error.issues.map(({ message }) => message).join(', and '), FORM);
  return { address: data.address, ...(data.user && { user: data.user }), ...(data.port && { port: data.port }) };
}

const bastion = field({ title: '[user@]address[:port]' }, (text) => {
  if (text.toLowerCase() === NO_BASTION) return NO_BASTION;
  // These would pass for the name of a machine.
  if (/^(true|false|yes|no)$/i.test(text))
    return new Diagnostic(
      `${text} is not the address of a bastion`,
      `${FORM} For a direct connection, write ${NO_BASTION}.`,
    );
  const read = readDestination(text);
  return read instanceof Diagnostic ? read : text;
});

export const ssh = z.strictObject({
  user: sshUser.optional().describe('The login: root, or a user with sudo.'),
  port: port().optional().describe('The port of sshd.'),
  configFile: filePath.optional().describe('An OpenSSH client configuration file.'),
  identityFile: filePath.optional().describe('A private key.'),
  bastion: bastion.optional().describe('A jump host, or `none` for a direct connection.'),
  sudoPassword: secretField('SUDO_PASSWORD', { isPassword: true })
    .optional()
    .describe('The password for sudo. Needed only where sudo asks.'),
});

export const hostSsh = z.strictObject({
  address: sshAddress.optional().describe('Where SSH goes: an address, or a name from the SSH configuration.'),
  ...ssh.shape,
});
