export const NO_BASTION = 'none';

/** The parts of `[user@]address[:port]`, unchecked. */
export function splitDestination(text: string): { address: string; user?: string; port?: string } {
  // A user's name may hold an @, and an IPv6 address takes a port only in brackets.
  const login = text.trim().replace(/^ssh:\/\//, '');
  const at = login.lastIndexOf('@');
  const place = login.slice(at + 1);
  const [, address = place, port] = /^\[(.*)\](?::(.*))?$/s.exec(place) ?? /^([^:]*):([^:]*)$/s.exec(place) ?? [];
  return { address, port, user: at < 0 ? undefined : login.slice(0, at) };
}

export interface SshDestination {
  address: string;
  user?: string;
  port?: number;
}
