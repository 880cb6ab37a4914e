import { Agent, fetch } from 'undici';
import * as z from 'zod';
import { GarboardError, messageOf } from '../errors/error.ts';
import type { Site } from '../schema/site.ts';
import { Rejection } from './rejection.ts';

type Keystone = NonNullable<NonNullable<Site['serve']>['keystone']>;

const TIMEOUT_MS = 10_000;

const replySchema = z.object({
  token: z.object({
    user: z.object({ id: z.string(), name: z.string() }),
    project: z.object({ id: z.string() }).optional(),
    roles: z.array(z.object({ name: z.string() })).default([]),
  }),
});

/** Returns who holds the token. Keystone lets a token look at itself, so the service needs no account. */
export async function checkKeystoneToken({ url, role, projectId, ca }: Keystone, token: string): Promise<string> {
  // Only a site that 0.2.1 stored can lack it.
  if (projectId === undefined)
    throw new Rejection(
      'forbidden',
      'Keystone tokens are rejected, because serve.keystone.projectId is not set',
      'Set it in the site file, and apply.',
    );
  const dispatcher = new Agent({ connect: { ca: ca?.reveal() } });
  try {
    const response = await fetch(`${url.replace(/\/v3$/, '')}/v3/auth/tokens?nocatalog`, {
      dispatcher,
      redirect: 'error',
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: { 'x-auth-token': token, 'x-subject-token': token },
    });
    if ([401, 404].includes(response.status))
      throw new Rejection(
        'unauthenticated',
        'Keystone rejected the token: it is invalid or has expired',
        'Get a new one.',
      );
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const { user, project, roles } = replySchema.parse(await response.json()).token;
    if (!roles.some(({ name }) => name.toLowerCase() === role.toLowerCase()))
      throw new Rejection('forbidden', `the token does not have the role ${role}`);
    if (project?.id !== projectId)
      throw new Rejection('forbidden', `the token is not scoped to the project ${projectId}`);
    return `Keystone user ${user.name} (${user.id})`;
  } catch (error) {
    if (error instanceof Rejection) throw error;
    const reason =
      error instanceof z.ZodError ? 'its response is not a valid token' : messageOf((error as Error).cause ?? error);
    throw new GarboardError('no-answer', `Keystone could not check the token: ${reason}`);
  } finally {
    await dispatcher.destroy();
  }
}
