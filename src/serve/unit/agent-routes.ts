import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { AGENT_USER, JOINING_USER, RETURNING_USER } from '../../cluster/users.ts';
import { codeLine } from '../../errors/code-line.ts';
import type { ErrorCode } from '../../errors/codes.ts';
import { GarboardError } from '../../errors/error.ts';
import { agentKey, jobOf, resultOf } from '../../host/relay-shell.ts';
import type { Shell } from '../../host/shell.ts';
import { maskLog } from '../../util/masking/mask.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { type Peer, peerOf, requireCurrent } from '../callers.ts';
import { Rejection } from '../rejection.ts';
import { codeOf, explanationOf, statusOf } from '../replies.ts';
import { type Service, sourceOf } from '../server.ts';
import type { Line, Relay } from './relay.ts';

/** A host that asks to be installed. */
export interface Joiner {
  name: string;
  ip: string;
  /** It has the certificate that an earlier attempt gave it. Else it has only its script's. */
  isKnown: boolean;
  /** Its script was issued for a host that has a Node. */
  isReturning: boolean;
  shell: Shell;
  say: (text: string) => void;
  signal: AbortSignal;
}

/** What `join.sh` makes of the last line. */
const ENDINGS = { joined: 0, refused: 1, later: 2, credential: 3 } as const;
export type Ending = keyof typeof ENDINGS;

const MAX_JOIN_MS = 30 * MINUTE_MS;

interface Identity extends Pick<Joiner, 'name' | 'ip' | 'isKnown' | 'isReturning'> {
  peer: Peer;
}

/** The other end of `daemon/agent` and `components/agent/join.sh`. These paths are not part of the public API. */
export function agentRoutes(
  relay: Relay,
  { trust, log }: Pick<Service, 'trust' | 'log'>,
  join: (joiner: Joiner) => Promise<Ending>,
): NonNullable<Service['agents']> {
  const joining = new Map<string, AbortController>();

  function hold(key: string, identity: Identity, response: ServerResponse): void {
    const line: Line = {
      owner: ownerOf(identity),
      offer: (ticket) => response.write(`job ${ticket}\n`),
      hangUp: () => response.destroy(),
    };
    response.on('close', relay.connect(key, line)).flushHeaders();
  }

  async function install(identity: Identity, response: ServerResponse): Promise<Ending> {
    const { name, ip, isKnown, isReturning } = identity;
    const stop = new AbortController();
    // The newer attempt wins, since the older may be from before a power cut.
    joining.get(name)?.abort(new GarboardError('interrupted', 'the script was started again'));
    joining.set(name, stop);
    // A host that stalls would keep others waiting.
    const timer = setTimeout(() => stop.abort(new GarboardError('timeout', 'the join timed out')), MAX_JOIN_MS);
    response.on('close', () => {
      clearTimeout(timer);
      stop.abort(new GarboardError('interrupted', 'the host closed the connection'));
    });
    const key = randomUUID();
    hold(key, identity, response);
    const shell: Shell = {
      async run(script, { payload } = {}) {
        const input = Readable.from(jobOf(script, payload));
        const output = await relay.run(key, input, stop.signal);
        input.destroy();
        stop.signal.throwIfAborted();
        return resultOf(output);
      },
      reset: async () => {},
    };
    return join({ name, ip, isKnown, isReturning, shell, say: (text) => say(response, text), signal: stop.signal });
  }

  async function passJob(
    identity: Identity,
    ticket: string,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    const owner = ownerOf(identity);
    if (request.method === 'GET' && relay.sendInput(ticket, owner, response)) return;
    const isTaken = request.method === 'PUT' && (await relay.receiveOutput(ticket, owner, request));
    response.writeHead(isTaken ? 204 : 404, { connection: 'close' }).end();
  }

  return async (request, response, limit) => {
    const [, , route, part] = request.url?.split('/') ?? [];
    const identify = async (): Promise<Identity> => identityOf(request, peerOf(request, (await trust()).keys));
    // The line that offered the ticket had a current certificate. A script may expire while it runs.
    if (route === 'jobs' && part) {
      const identity = await identify().catch((error: unknown) => {
        limit();
        throw error;
      });
      return passJob(identity, part, request, response);
    }
    let ending: Ending;
    try {
      limit();
      const identity = await identify();
      const { name, isKnown, peer } = identity;
      requireCurrent(peer, isKnown ? `the certificate of ${name}` : 'this script', 'Get a new script.');
      if (route === 'jobs' && isKnown) return hold(agentKey(identity), identity, response);
      if (route !== 'join' || part !== name)
        throw new Rejection('forbidden', `this machine's certificate is for ${name}`);
      ending = await install(identity, response);
      log('join-ended', { name, from: identity.ip, ending });
    } catch (error) {
      const [status, code] = [statusOf(error), codeOf(error)];
      const message = error instanceof GarboardError ? explanationOf(error) : (error as Error).stack;
      if (route === 'join' && status !== 429)
        log('join-failed', { name: part, from: sourceOf(request), code, message });
      const evidence = error instanceof GarboardError ? error.evidence : '';
      say(response, [explanationOf(error), evidence, codeLine(code)].join('\n'));
      ending = endingOf(code);
    }
    response.end(`end ${ENDINGS[ending]}\n`);
  };
}

function endingOf(code: ErrorCode): Ending {
  if (['unauthenticated', 'forbidden'].includes(code)) return 'credential';
  return ['no-answer', 'no-cluster', 'unreachable', 'too-many-requests'].includes(code) ? 'later' : 'refused';
}

const ownerOf = ({ peer, ip }: Identity): string => `${peer.commonName} ${ip}`;

function say(response: ServerResponse, text: string): void {
  const lines = maskLog(stripVTControlCharacters(text)).split('\n').filter(Boolean);
  if (!response.writableEnded) response.write(lines.map((line) => `say ${line}\n`).join(''));
}

function identityOf(request: IncomingMessage, peer: Peer | undefined): Identity {
  const user = [AGENT_USER, JOINING_USER, RETURNING_USER].find((each) => peer?.commonName.startsWith(each));
  if (!peer || !user) throw new Rejection('unauthenticated', 'only a join script or an agent may ask for this');
  const [name, ip] = [peer.commonName.slice(user.length), sourceOf(request)];
  if (!peer.certificate.checkIP(ip))
    throw new Rejection('forbidden', `the certificate of ${name} is not for the address ${ip}`);
  return { name, ip, isKnown: user === AGENT_USER, isReturning: user === RETURNING_USER, peer };
}
