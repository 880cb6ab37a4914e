import { setTimeout as sleep } from 'node:timers/promises';
import { type Dispatcher, fetch } from 'undici';
import * as z from 'zod';
import { GarboardError, messageOf } from '../../errors/error.ts';
import { jsonOf } from '../../util/json.ts';

export interface Transport {
  /** @internal undici is bundled, so the published types cannot name it. */
  dispatcher: Dispatcher;
  signal?: AbortSignal;
  requestMs: number;
  /** Between two looks at a stack, and before a read is tried again. */
  pauseMs: number;
}

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  url: string;
  token?: string;
  body?: object;
}

export interface Reply {
  url: string;
  status: number;
  headers: Pick<Headers, 'get'>;
  /** Undefined unless it is JSON. */
  body: unknown;
}

const MAX_READ_ATTEMPTS = 4;
/** Heat checks a whole template against the other services before it answers. */
const HEAT_TIMEOUT_FACTOR = 10;

/** Only a read is repeated, since a change that failed may have happened. No redirect is followed with the token. */
export async function send(transport: Transport, request: Request): Promise<Reply> {
  const { dispatcher, signal, requestMs, pauseMs } = transport;
  const { method, url, token, body } = request;
  for (let attempt = 1; ; attempt++) {
    const isLast = method !== 'GET' || attempt === MAX_READ_ATTEMPTS;
    const timeout = AbortSignal.timeout(Math.ceil(requestMs * (token ? HEAT_TIMEOUT_FACTOR : 1)));
    try {
      const response = await fetch(url, {
        method,
        dispatcher,
        redirect: 'manual',
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
        headers: {
          accept: 'application/json',
          ...(body && { 'content-type': 'application/json' }),
          ...(token && { 'x-auth-token': token }),
        },
        body: body && JSON.stringify(body),
      });
      const { status, headers } = response;
      const text = await response.text();
      if (isLast || (status < 500 && status !== 429)) return { url, status, headers, body: jsonOf(text) };
    } catch (error) {
      signal?.throwIfAborted();
      if (isLast || timeout.aborted) throw unreachable(url, error);
    }
    await sleep(pauseMs * attempt, undefined, { signal });
  }
}

function unreachable(url: string, error: unknown): GarboardError {
  const reason = messageOf((error instanceof Error && error.cause) || error);
  return new GarboardError('cloud-unreachable', `${new URL(url).origin} is unreachable: ${reason}`, {
    fix: /certificate/i.test(reason)
      ? "Give the cloud's CA as openstack.ca, or as cacert in clouds.yaml."
      : 'Check the address and any proxy, and run the command again. It continues from the current state of the stack.',
  });
}

export function bodyOf<Body>({ url, body }: Reply, schema: z.ZodType<Body>): Body {
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  throw new GarboardError('cloud-reply', `${url} did not return a valid OpenStack response`, {
    fix: 'Check auth_url, and any proxy on the way.',
    evidence: error.issues
      .slice(0, 3)
      .map(({ path, message }) => `${path.join('.')}: ${message}`)
      .join('\n'),
  });
}

const errorSchema = z.object({ error: z.object({ type: z.string().optional(), message: z.string().nullish() }) });

export function apiErrorOf({ status, body }: Reply): { type?: string; message: string } {
  const { type, message } = errorSchema.safeParse(body).data?.error ?? {};
  return { type, message: redact(message ?? `HTTP ${status}${type ? ` (${type})` : ''}`) };
}

/** Heat may quote user data, and the token in it, plainly or in base64. */
export function redact(reason: string): string {
  const text = reason
    .replace(/#!\/bin\/bash[\s\S]*|[\w+/=-]{120,}/g, '(masked)')
    .replace(/\s+/g, ' ')
    .trim();
  return text.length > 500 ? `${text.slice(0, 500)}…` : text;
}
