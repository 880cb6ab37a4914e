import { createReadStream } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { problemsOfDocument } from '../site/load/load.ts';
import { MEBIBYTE } from '../util/bytes.ts';
import { isoTime } from '../util/time.ts';
import { ARCHITECTURES, SOFTWARE, SOFTWARE_FILES } from '../versions/software.ts';
import { decodeText } from '../yaml/read-text.ts';
import type { Caller } from './callers.ts';
import type { OpenCluster } from './cluster.ts';
import { register } from './join-scripts.ts';
import { setNodeLabels } from './node-labels.ts';
import { OPENAPI } from './openapi.ts';
import { applicantOf, invalid, labelMapOf, readHostName } from './parameters.ts';
import { Rejection } from './rejection.ts';
import { sendJson, sendSuccess, sendValidation } from './replies.ts';

export type Log = (event: string, details: Record<string, unknown>) => void;

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The parts of the path that stand for `{names}`. */
  parts: string[];
  query: URLSearchParams;
  caller: Caller;
  log: Log;
  withCluster: <Result>(work: (cluster: OpenCluster) => Promise<Result>) => Promise<Result>;
}

export interface Route {
  method: 'GET' | 'PUT' | 'POST';
  path: string;
  /** `hosts` are administrators, and the holders of a host's token. */
  callers: 'anyone' | 'hosts' | 'administrators';
  answer: (exchange: Exchange) => Promise<void> | void;
}

const PREFIX = '/api/v1.0';
const MAX_BYTES = MEBIBYTE;
const BODY_MS = 30_000;

const versions: Route['answer'] = ({ response }) =>
  sendJson(response, 200, { 'v1.0': { path: PREFIX, status: 'stable' } });

export const ROUTES: Route[] = [
  { method: 'GET', path: '/versions', callers: 'anyone', answer: versions },
  {
    method: 'GET',
    path: `${PREFIX}/health`,
    callers: 'anyone',
    answer: ({ response }) => void response.writeHead(204).end(),
  },
  {
    method: 'GET',
    path: `${PREFIX}/openapi.json`,
    callers: 'anyone',
    answer: ({ response }) => sendJson(response, 200, OPENAPI),
  },
  { method: 'GET', path: `${PREFIX}/join-scripts`, callers: 'hosts', answer: joinScript },
  { method: 'GET', path: `${PREFIX}/artifacts/{component}/{file}`, callers: 'hosts', answer: artifact },
  { method: 'PUT', path: `${PREFIX}/node-labels/{node}`, callers: 'administrators', answer: nodeLabels },
  { method: 'POST', path: `${PREFIX}/validatedesign`, callers: 'administrators', answer: validateDesign },
];

async function joinScript({ response, query, caller, log, withCluster }: Exchange): Promise<void> {
  const applicant = applicantOf(query);
  if (caller.host !== undefined && caller.host !== applicant.name)
    throw new Rejection('forbidden', `the token is for ${caller.host}, and not for ${applicant.name}`);
  const { script, expires } = await withCluster((cluster) => register(cluster, applicant, caller.name));
  log('script-issued', { ...applicant, expires: isoTime(expires) });
  response.writeHead(200, { 'content-type': 'text/x-shellscript' }).end(script);
}

async function artifact({ response, parts: [wanted, file = ''], query, withCluster }: Exchange): Promise<void> {
  const component = SOFTWARE.find((each) => each === wanted);
  if (!component || !(SOFTWARE_FILES[component] as readonly string[]).includes(file))
    throw new Rejection('not-found', 'there is no such artifact', `${PREFIX}/openapi.json lists them.`);
  const arch = ARCHITECTURES.find((each) => each === (query.get('arch') ?? 'amd64'));
  if (!arch) throw invalid(`arch must be ${ARCHITECTURES.join(' or ')}`);
  const { path, size, sha256 } = await withCluster(({ world, record }) =>
    world.artifacts.fetch({ component, version: record.versions[component], arch, file }),
  );
  const headers = { 'content-type': 'application/octet-stream', 'content-length': size, 'x-checksum-sha256': sha256 };
  await pipeline(createReadStream(path), response.writeHead(200, headers));
}

async function nodeLabels({ request, response, parts: [node = ''], log, withCluster }: Exchange): Promise<void> {
  const [name, labels] = [readHostName(node), labelMapOf(await bodyOf(request))];
  await withCluster((cluster) => setNodeLabels(cluster, name, labels));
  log('labels-set', { name, labels });
  sendSuccess(response, 'Update node labels');
}

async function validateDesign({ request, response }: Exchange): Promise<void> {
  const text = await bodyOf(request);
  if (/^\s*\{/.test(text) && text.includes('"href"') && !text.includes('"hosts"'))
    throw invalid('href is never fetched', 'Send the site file itself as the body.');
  sendValidation(response, await problemsOfDocument('body', text));
}

async function bodyOf(request: IncomingMessage): Promise<string> {
  const timer = setTimeout(() => request.destroy(), BODY_MS);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // The rest is read and dropped, since a caller that is still sending might not see the answer.
    for await (const chunk of request as AsyncIterable<Buffer>)
      if ((size += chunk.length) <= MAX_BYTES) chunks.push(chunk);
  } finally {
    clearTimeout(timer);
  }
  if (size > MAX_BYTES) throw new Rejection('too-large', 'the body is larger than 1 MiB');
  return decodeText(Buffer.concat(chunks));
}
