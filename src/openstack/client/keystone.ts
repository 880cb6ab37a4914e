import * as z from 'zod';
import { GarboardError } from '../../errors/error.ts';
import { unique } from '../../util/lists.ts';
import { listed } from '../../util/words.ts';
import { apiErrorOf, bodyOf, send, type Transport } from './http.ts';
import type { Login } from './login.ts';
import { badSettings, type CloudSettings } from './settings.ts';

const endpoint = z.object({ interface: z.string(), region: z.string().nullish(), url: z.string() });
const tokenSchema = z.object({
  token: z.object({
    project: z.object({ id: z.string() }),
    catalog: z.array(z.object({ type: z.string(), endpoints: z.array(endpoint) })),
  }),
});

export interface Session {
  token: string;
  project: string;
  region?: string;
  heatUrl: string;
  /** Keystone as the catalog gives it to all, which does not depend on one operator's settings. */
  publicAuthUrl: string;
}

export async function signIn(transport: Transport, login: Login, { values, origin }: CloudSettings): Promise<Session> {
  const reply = await send(transport, { method: 'POST', url: `${login.authUrl}/auth/tokens`, body: login.body });
  const token = reply.headers.get('x-subject-token');
  if (reply.status !== 201 || !token) {
    // Keystone's answer to a malformed login repeats it.
    const why = reply.status === 400 ? 'HTTP 400' : apiErrorOf(reply).message;
    throw new GarboardError('cloud-login', `Keystone at ${login.authUrl} did not issue a token: ${why}`, {
      fix: `Check ${reply.status === 401 ? 'the user, the password, the project and their domains' : 'auth_url'} in ${origin}.`,
    });
  }
  const { project, catalog } = bodyOf(reply, tokenSchema).token;
  const endpointsOf = (type: string, side: string): z.infer<typeof endpoint>[] =>
    catalog
      .flatMap((service) => (service.type === type ? service.endpoints : []))
      .filter((each) => each.interface === side);
  const side = (values.interface ?? values.endpoint_type ?? 'public').toLowerCase().replace(/url$/, '');
  const all = endpointsOf('orchestration', side);
  const regions = unique(all.map(({ region }) => region ?? ''));
  const heat = values.region_name
    ? all.find(({ region }) => region === values.region_name)
    : regions.length === 1 && all[0];
  if (!heat) {
    throw all.length === 0
      ? badSettings(
          `the cloud's service catalog has no ${side} endpoint for Heat`,
          `Check interface in ${origin}, and that the cloud has Heat.`,
        )
      : badSettings(
          `Heat is available in ${listed(regions, 'and')}, but ${values.region_name ? `the region ${values.region_name}` : 'no region'} is set in ${origin}`,
          'Set region_name or OS_REGION_NAME.',
        );
  }
  const keystone = endpointsOf('identity', 'public').find(({ region }) => region === heat.region);
  return {
    token,
    project: project.id,
    region: heat.region ?? undefined,
    heatUrl: heat.url.replace(/\/+$/, ''),
    publicAuthUrl: keystone?.url ?? login.authUrl,
  };
}
