import { type ServerResponse, STATUS_CODES } from 'node:http';
import { codeLine } from '../errors/code-line.ts';
import type { ErrorCode } from '../errors/codes.ts';
import { GarboardError } from '../errors/error.ts';
import type { Problem } from '../errors/site-error.ts';
import type { Refusal } from '../plan/core/step.ts';
import { Rejection } from './rejection.ts';

const UNAVAILABLE = 503;
const TOO_MANY = 429;

export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
}

/** In the shape that Promenade's callers read. */
const statusBody = (code: number, message: string, reason: string, messageList: object[]): object => ({
  kind: 'Status',
  apiVersion: 'v1.0',
  metadata: {},
  status: code < 400 ? 'Success' : 'Failure',
  message,
  reason,
  details: { errorCount: messageList.length, messageList },
  code,
});

export const sendSuccess = (response: ServerResponse, reason: string): void =>
  sendJson(response, 200, statusBody(200, 'Success', reason, []));

export function sendValidation(response: ServerResponse, problems: Problem[]): void {
  const messages = problems.map(({ line, column, path, message, fix }) => ({
    kind: 'ValidationMessage',
    message: `${line}:${column}: ${path && `${path}: `}${message}`,
    error: true,
    name: path,
    documents: [],
    level: 'Error',
    diagnostic: fix,
  }));
  const [code, message] = problems.length > 0 ? [400, 'The site has problems'] : [200, 'The site is valid'];
  sendJson(response, code, statusBody(code, message, 'Validation', messages));
}

export const statusOf = (error: unknown): number =>
  error instanceof Rejection ? error.status : error instanceof GarboardError ? UNAVAILABLE : 500;

export const codeOf = (error: unknown): ErrorCode => (error instanceof GarboardError ? error.code : 'bug');

/** What a bug says stays in the log. */
export const explanationOf = (error: unknown): string =>
  error instanceof GarboardError
    ? [`${error.message}.`, error.fix].filter(Boolean).join(' ')
    : "This is a bug in garboard. See the service's log.";

/** For the terminal of a host that joins. */
export const refusalText = ({ code, message, fix }: Refusal): string => `${message}. ${fix}\n${codeLine(code)}`;

export function sendError(response: ServerResponse, error: unknown): void {
  const [code, message] = [statusOf(error), explanationOf(error)];
  const errorType = codeOf(error);
  const retry = code === UNAVAILABLE || code === TOO_MANY;
  if (retry) response.setHeader('retry-after', '10');
  if (code === 401) response.setHeader('www-authenticate', 'Bearer');
  sendJson(response, code, {
    ...statusBody(code, message, STATUS_CODES[code] ?? '', []),
    kind: 'status',
    details: { errorType, errorCount: 1, messageList: [{ message, error: true }] },
    retry,
  });
}
