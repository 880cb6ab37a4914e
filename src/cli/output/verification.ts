import type { Check, Verification } from '../../operations/verify/verify.ts';
import { count } from '../../util/words.ts';
import { harmless, type Paint, table } from './terminal.ts';

const PATHS: Record<Check['kind'], string> = {
  node: 'Node',
  pod: 'pod to pod',
  'large-packets': 'full-size packets',
  service: 'Service',
  dns: 'DNS name',
  'node-port': 'NodePort',
  'host-port': 'host port',
  'load-balancer': 'LoadBalancer',
  'load-balancer-holder': 'LoadBalancer address',
  denied: 'denied connection',
  readiness: 'readiness probe',
  logs: 'logs',
  exec: 'exec',
  webhook: 'API server to Service',
};

export function verificationText({ checks }: Verification, paint: Paint): string {
  const row = ({ from, kind, to, address, ok, skipped, detail }: Check): string[] => [
    PATHS[kind],
    from || '-',
    address ? `${to} (${address})` : to || '-',
    skipped ? paint('yellow', 'skipped') : ok ? paint('green', 'ok') : paint('red', 'FAILED'),
    harmless(detail),
  ];
  const rows = Object.keys(PATHS).flatMap((kind) => checks.filter((check) => check.kind === kind).map(row));
  const tried = checks.filter(({ skipped }) => !skipped);
  const [failed, skipped] = [tried.filter(({ ok }) => !ok).length, checks.length - tried.length];
  const all = count(tried.length, 'check');
  const verdict = failed === 0 ? `All ${all} passed.` : `${failed} of ${all} failed.`;
  const note = skipped === 0 ? '' : ` ${count(skipped, 'other was', 'others were')} skipped.`;
  return `${table([['PATH', 'FROM', 'TO', 'RESULT', 'DETAIL'], ...rows])}\n\n${verdict}${note}`;
}
