import type * as z from 'zod';
import { hostSchema } from '../schema/host-schema.ts';
import { isMap, jsonOf } from '../util/json.ts';
import { quoted } from '../util/words.ts';
import type { Applicant } from './admit.ts';
import { Rejection } from './rejection.ts';

const MAX_LABELS = 200;
const { shape } = hostSchema;

// Promenade's web framework takes all of these.
const TRUTHS = new Map([
  ...['true', 't', 'yes', 'y', '1', 'on', ''].map((word) => [word, true] as const),
  ...['false', 'f', 'no', 'n', '0', 'off'].map((word) => [word, false] as const),
]);

export const invalid = (message: string, fix?: string): Rejection => new Rejection('invalid-request', message, fix);

/** By the rules of the site file. */
function read<Value>(parameter: string, schema: z.ZodType<Value>, input: unknown): Value {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const [outer] = error.issues;
  const issue = outer?.code === 'invalid_key' ? outer.issues[0] : outer;
  throw invalid(`${parameter}: ${issue?.message}`, issue?.code === 'custom' ? String(issue.params?.fix) : undefined);
}

export const readHostName = (text: string): string => read('hostname', shape.name, text);

export function readLabels(kind: 'labels' | 'staticLabels', pairs: [string, string][]): Record<string, string> {
  const parameter = kind === 'labels' ? 'labels.dynamic' : 'labels.static';
  if (pairs.length > MAX_LABELS) throw invalid(`${parameter}: more than ${MAX_LABELS} labels`);
  return read(parameter, shape[kind], Object.fromEntries(pairs)) ?? {};
}

/** The query of `join-scripts`. `design_ref` is not read. */
export function applicantOf(query: URLSearchParams): Applicant {
  const one = (parameter: string): string | undefined => {
    const [value, ...others] = new Set(query.getAll(parameter));
    if (others.length > 0) throw invalid(`${parameter} is given twice`);
    return value?.trim();
  };
  const required = (parameter: string): string => {
    const value = one(parameter);
    if (!value) throw invalid(`the parameter ${parameter} is required`);
    return value;
  };
  const pairsOf = (parameter: string): [string, string][] =>
    query
      .getAll(parameter)
      .flatMap((text) => text.split(','))
      .filter((text) => text.trim() !== '')
      .map((text) => {
        const [, key, value = ''] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
        if (key === undefined)
          throw invalid(`${parameter}: ${quoted(text)} does not contain =`, 'Write it as key=value.');
        return [key.trim(), value];
      });
  const externalIp = one('external_ip');
  const kubectl = TRUTHS.get((one('leave_kubectl') ?? 'false').toLowerCase());
  if (kubectl === undefined) throw invalid('leave_kubectl must be true or false');
  return {
    name: readHostName(required('hostname')),
    ip: read('ip', shape.ip, required('ip')),
    // Promenade's default, which stands for none.
    externalIp: externalIp === '127.0.0.1' ? undefined : read('external_ip', shape.externalIp, externalIp || undefined),
    domain: read('domain', shape.domain, one('domain') || undefined),
    labels: readLabels('labels', pairsOf('labels.dynamic')),
    staticLabels: readLabels('staticLabels', pairsOf('labels.static')),
    kubectl,
  };
}

/** The body of `node-labels`. As in Promenade, null takes a label off. */
export function labelMapOf(text: string): Record<string, string> {
  const notAMap = invalid('the body is not a JSON map of labels', 'Send one such as {"tier": "web"}.');
  const body = jsonOf(text);
  if (!isMap(body)) throw notAMap;
  const pairs = Object.entries(body).filter(([, value]) => value !== null);
  if (pairs.some(([, value]) => typeof value !== 'string')) throw notAMap;
  return Object.fromEntries(pairs) as Record<string, string>;
}
