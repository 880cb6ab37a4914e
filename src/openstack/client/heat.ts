import * as z from 'zod';
import { GarboardError } from '../../errors/error.ts';
import type { Stack } from '../plan/stack.ts';
import type { Template } from '../template/hot.ts';
import { apiErrorOf, bodyOf, type Reply, type Request, redact, send, type Transport } from './http.ts';
import { type Session, signIn } from './keystone.ts';
import type { Login } from './login.ts';
import type { CloudSettings } from './settings.ts';

export type StackRef = Pick<Stack, 'name' | 'id'>;
export type StackState = Pick<Stack, 'name' | 'id' | 'status' | 'reason' | 'updated' | 'outputs'>;

export interface StackEvent {
  id: string;
  resource: string;
  status: string;
  reason: string;
}

interface Submission {
  template: Template;
  /** The resources that Heat may not replace. */
  irreplaceable: string[];
  minutes: number;
}

const stackSchema = z.object({
  stack: z.object({
    stack_status: z.string(),
    stack_status_reason: z.string().nullish(),
    updated_time: z.string().nullish(),
    outputs: z.array(z.object({ output_key: z.string(), output_value: z.unknown().optional() })).nullish(),
  }),
});
const resource = z.object({ resource_name: z.string(), resource_status: z.string() });
const eventsSchema = z.object({
  events: z.array(resource.extend({ id: z.string(), resource_status_reason: z.string().nullish() })),
});
// A stack of someone else's may have any template.
const templateSchema = z.looseObject({
  resources: z.record(z.string(), z.unknown()).catch({}),
  outputs: z.record(z.string(), z.unknown()).catch({}),
});

const PAGE = 100;
const INVALID = ['StackValidationFailed', 'ResourceTypeUnavailable', 'RequestLimitExceeded'];

const pathOf = ({ name, id }: StackRef): string => `/stacks/${name}/${encodeURIComponent(id)}`;

/** Heat's API, with no policy. */
export class Heat {
  readonly transport: Transport;
  readonly #login: Login;
  readonly #settings: CloudSettings;
  #session: Session;

  constructor(transport: Transport, login: Login, settings: CloudSettings, session: Session) {
    this.transport = transport;
    this.#login = login;
    this.#settings = settings;
    this.#session = session;
  }

  get place(): Pick<Session, 'project' | 'region' | 'publicAuthUrl'> {
    const { project, region, publicAuthUrl } = this.#session;
    return { project, region, publicAuthUrl };
  }

  async find(name: string): Promise<Stack | undefined> {
    const lookup = await this.#call('GET', `/stacks/${name}`, undefined, [302, 404]);
    if (lookup.status === 404) return undefined;
    // Behind a proxy the redirect may name another host or scheme, so only its ID is used.
    const id = bodyOf({ ...lookup, body: lookup.headers.get('location')?.split('/').at(-1) }, z.string().min(1));
    const state = await this.state({ name, id }, true);
    if (state.status === 'DELETE_COMPLETE') return undefined;
    const [template, list] = await Promise.all([
      this.#call('GET', `${pathOf(state)}/template`),
      this.#call('GET', `${pathOf(state)}/resources`),
    ]);
    const { resources } = bodyOf(list, z.object({ resources: z.array(resource) }));
    return {
      ...state,
      template: bodyOf(template, templateSchema) as unknown as Template,
      resources: Object.fromEntries(resources.map((each) => [each.resource_name, each.resource_status])),
    };
  }

  async state({ name, id }: StackRef, withOutputs = false): Promise<StackState> {
    const reply = await this.#call('GET', `${pathOf({ name, id })}?resolve_outputs=${withOutputs}`, undefined, [404]);
    if (reply.status === 404) return { name, id, status: 'DELETE_COMPLETE', reason: '', updated: null, outputs: {} };
    const { stack } = bodyOf(reply, stackSchema);
    return {
      name,
      id,
      status: stack.stack_status,
      reason: redact(stack.stack_status_reason ?? ''),
      updated: stack.updated_time ?? null,
      outputs: Object.fromEntries((stack.outputs ?? []).map((each) => [each.output_key, each.output_value])),
    };
  }

  /** Has Heat check a template against the other services. */
  async check(name: string, stack: StackRef | undefined, template: Template): Promise<void> {
    if (stack) await this.#call('PUT', `${pathOf(stack)}/preview`, { template });
    else await this.#call('POST', '/stacks/preview', { stack_name: name, template });
  }

  /** Nothing is rolled back: a rollback deletes machines that nobody has checked. */
  async put(
    name: string,
    stack: StackRef | undefined,
    { template, irreplaceable, minutes }: Submission,
  ): Promise<StackRef> {
    const resources = Object.fromEntries(irreplaceable.map((each) => [each, { restricted_actions: ['replace'] }]));
    const environment = { resource_registry: { resources } };
    const body = { template, environment, timeout_mins: minutes, disable_rollback: true, tags: 'garboard' };
    if (stack) return this.#call('PUT', pathOf(stack), body).then(() => stack);
    const reply = await this.#call('POST', '/stacks', { stack_name: name, ...body });
    return { name, id: bodyOf(reply, z.object({ stack: z.object({ id: z.string() }) })).stack.id };
  }

  async delete(stack: StackRef): Promise<void> {
    await this.#call('DELETE', pathOf(stack), undefined, [404]);
  }

  /** One page, oldest first. An unknown marker silently gives the first page. */
  events(stack: StackRef, marker: string | undefined): Promise<StackEvent[]> {
    return this.#events(stack, `sort_dir=asc&limit=${PAGE}${marker ? `&marker=${encodeURIComponent(marker)}` : ''}`);
  }

  async lastEvent(stack: StackRef): Promise<string | undefined> {
    return (await this.#events(stack, 'sort_dir=desc&limit=1'))[0]?.id;
  }

  async #events(stack: StackRef, query: string): Promise<StackEvent[]> {
    const reply = await this.#call('GET', `${pathOf(stack)}/events?${query}`, undefined, [404]);
    return (reply.status === 404 ? [] : bodyOf(reply, eventsSchema).events).map((event) => ({
      id: event.id,
      resource: event.resource_name,
      status: event.resource_status,
      reason: redact(event.resource_status_reason ?? ''),
    }));
  }

  async #call(method: Request['method'], path: string, body?: object, expected: number[] = []): Promise<Reply> {
    const ask = (): Promise<Reply> =>
      send(this.transport, { method, url: this.#session.heatUrl + path, token: this.#session.token, body });
    let reply = await ask();
    if (reply.status === 401) {
      // A token lasts an hour, and a stack may take longer.
      this.#session = await signIn(this.transport, this.#login, this.#settings);
      reply = await ask();
    }
    // A proxy's 404 is not Heat's word that a stack is gone.
    const isHeats = reply.status !== 404 || apiErrorOf(reply).type !== undefined;
    if (reply.status < 300 || (expected.includes(reply.status) && isHeats)) return reply;
    throw this.#failure(reply, path === '/stacks');
  }

  #failure(reply: Reply, isCreation: boolean): GarboardError {
    const { type = '', message } = apiErrorOf(reply);
    if (INVALID.includes(type)) {
      return new GarboardError('stack-invalid', `Heat rejected the template: ${message}`, {
        fix: 'Check the names under openstack in the site file against what the cloud has.',
      });
    }
    if (reply.status === 409)
      return new GarboardError('locked', `another run is changing the stack: ${message}`, {
        fix: 'Run the command again.',
      });
    const fix =
      isCreation && reply.status === 500 && this.#login.isApplicationCredential
        ? 'Heat creates a Keystone trust for a new stack, and Keystone may not allow that with an application credential. Log in with a password to create the stack.'
        : reply.status === 403
          ? 'Ask for a role in this project that may use Heat.'
          : "Run the command again. If it fails again, look for the cause in Heat's log.";
    return new GarboardError('cloud-error', `the Heat request to ${new URL(reply.url).pathname} failed: ${message}`, {
      fix,
    });
  }
}
