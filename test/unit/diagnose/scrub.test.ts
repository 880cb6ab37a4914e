import { expect, test } from 'vitest';
import { scrubberFor } from '../../../src/diagnose/scrub.ts';

const scrub = scrubberFor([]);
const HIDDEN = 'hunter2hunter2';
const KEY_LINE = `${HIDDEN}${'A+b/'.repeat(13)}`.slice(0, 64);

test.each([
  `FLAG: --oidc-client-secret="${HIDDEN}"`,
  `FLAG: --oidc-client-secret="two \\"words ${HIDDEN}"`,
  `ran: tool --password ${HIDDEN} --other`,
  `AWS_SECRET_ACCESS_KEY=${HIDDEN} tool`,
  `PGPASSWORD='two ${HIDDEN}' tool`,
  `{"msg":"starting","initial-cluster-token":"${HIDDEN}"}`,
  `msg="got {\\"password\\":\\"${HIDDEN}\\"}"`,
  `GET /file?X-Amz-Signature=${HIDDEN}&more=1`,
  `Authorization: Bearer ${HIDDEN}`,
  `Authorization: Basic ${HIDDEN}`,
  `proxy https://ada:${HIDDEN}@proxy.example`,
  `clone https://${HIDDEN}@git.example`,
  `token eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhZGEifQ.${HIDDEN}`,
  `join with abc123.${HIDDEN}00`,
  `AGE-SECRET-KEY-1${HIDDEN.toUpperCase()}`,
  `AKIA${HIDDEN.toUpperCase()}00`,
  `data LS0tLS1CRUdJTi${HIDDEN}`,
  `-----BEGIN EC PRIVATE KEY-----\n${HIDDEN}\n-----END EC PRIVATE KEY-----`,
  `-----BEGIN PRIVATE KEY-----\n${HIDDEN}`,
  `etcd[7]: ${KEY_LINE}\netcd[7]: ${HIDDEN}==\netcd[7]: -----END PRIVATE KEY-----`,
])('a log loses the secret in %j', (line) => {
  expect(scrub.log(line)).not.toMatch(/hunter2/i);
  expect(scrub.log(line)).toContain('(masked)');
});

test.each([
  `token: ${HIDDEN}`,
  `    client-key-data: ${HIDDEN}`,
  `  "--oidc-client-secret=two ${HIDDEN}" \\`,
  `password = "${HIDDEN}"`,
  `  auth = "${HIDDEN}"`,
  `  "auth": "${HIDDEN}",`,
  `Environment=API_KEY=${HIDDEN}`,
  `password: |\n  ${HIDDEN}\n\n  ${HIDDEN}\nnext: 1`,
  `- token:\n    ${HIDDEN}\n`,
])('a file loses the secret in %j', (line) => {
  expect(scrub.config(line)).not.toContain(HIDDEN);
});

test.each([
  '--use-service-account-credentials=true',
  '--token-auth-file=/etc/kubernetes/tokens.csv',
  'failed to fetch token: connection refused',
  'secret "shop/db" not found',
  `container ${'0123456789abcdef'.repeat(4)}`,
  'dial tcp 192.0.2.12:2380: i/o timeout',
  'garboard-routes.service: Main process exited',
])('a log keeps %j', (line) => {
  expect(scrub.log(line)).toBe(line);
});

test('a file keeps what follows a masked block', () => {
  expect(scrub.config('a:\n  token: >-\n    one\n  next: 1\n')).toBe('a:\n  token: (masked)\n  next: 1\n');
});

test('a known secret goes in every spelling', () => {
  const secret = 'a"b c/d+e&f';
  const spellings = [secret, JSON.stringify(secret), encodeURIComponent(secret), btoa(secret), 'a%22b+c%2Fd%2Be%26f'];
  for (const text of spellings) expect(scrubberFor([secret]).log(`saw ${text}`)).toMatch(/^saw "?\(masked\)"?$/);
});

test('a secret too short to seek blanks out no words', () => {
  expect(scrubberFor(['', 'etcd']).log('etcd is up')).toBe('etcd is up');
});

test('data is masked by name and by shape, and stays data', () => {
  const data = { args: { 'oidc-client-secret': 'abc', v: '2' }, lines: [`Bearer ${HIDDEN}`], size: 1 };
  expect(scrub.data(data)).toEqual({
    args: { 'oidc-client-secret': '(masked)', v: '2' },
    lines: ['Bearer (masked)'],
    size: 1,
  });
});

test.each(['a', 'a.', '-', '--a', ' ', '\n', '"', 'token', 'token:\n', '://a'])('a long run of %j is quick', (unit) => {
  const started = performance.now();
  scrub.config(unit.repeat(262_144 / unit.length));
  expect(performance.now() - started).toBeLessThan(10_000);
});
