import { describe, expect, test } from 'vitest';
import { changeOf, hiderOf } from '../../../src/addons/objects.ts';
import { objectDiffOf } from '../../../src/cli/output/plan-text.ts';
import { scrubberFor } from '../../../src/diagnose/scrub.ts';
import { maskData, maskFile, maskLog } from '../../../src/util/masking/mask.ts';

const scrub = scrubberFor([]);
const MASKERS = Object.entries({
  maskFile,
  maskLog,
  config: (text: string) => scrub.config(text),
  log: (text: string) => scrub.log(text),
});
const ENV = [
  { name: 'DB_PASSWORD', value: 'a "b}, hunter2' },
  { value: 'first\n\n  name: x\nhunter2\n', name: 'API_TOKEN' },
  { name: 'MODE', value: 'visible' },
];

describe.each(MASKERS)('%s', (_, mask) => {
  test.each([
    'env:\n- name: DB_PASSWORD\n  value: hunter2\n- name: MODE\n  value: visible',
    'env:\n  - value: visible\n    name: MODE\n  - value: hunter2\n    name: "DB_PASSWORD" # ours\n',
    '- name: DB_PASSWORD\r\n  value: hunter2\r\n- name: MODE\r\n  value: visible\r\n',
    '-\n  name: PASSWORD_ADMIN\n  note: x\n  value: hunter2\n-\n  name: MODE\n  value: visible',
    '- name: STRIPE_KEY\n  value: |-\n    one\n\n    - hunter2\n- name: MODE\n  value: visible',
    '- value: >\n    hunter2\n    name: MODE\n  name: DB_PASS\nnext: visible',
    '- name: MYSQL_PWD\n  value: "one\n    hunter2"\n- visible',
    '- name: Authorization\n  value:\n    hunter2\n- visible',
    '- key: db.password\n  value: hunter2\n- key: mode\n  value: visible',
    'app[7]: - name: DB_PASSWORD\napp[7]:   value: hunter2\napp[7]: visible',
    'env: [{name: DB_PASSWORD, value: hunter2}, {name: MODE, value: visible}]',
    "env: [{ value: visible, name: MODE }, { value: 'it''s, hunter2', name: DB_PASSWORD }]",
    '{name: DB_PASSWORD, optional: true, value: hunter2}\nvisible',
    JSON.stringify(ENV),
    JSON.stringify(ENV, null, 2),
    `cannot patch: ${JSON.stringify(JSON.stringify(ENV))}`,
    `msg=${JSON.stringify(JSON.stringify({ patch: JSON.stringify(ENV) }))}`,
    `data: ${JSON.stringify('- name: DB_PASSWORD\n  value: hunter2\n- visible')}`,
    'Env:[]core.EnvVar{core.EnvVar{Name:"DB_PASSWORD", Value:"hunter2", ValueFrom:(*core.EnvVarSource)(nil)}} visible',
    'EnvVar{Name:MODE,Value:visible,ValueFrom:nil,},EnvVar{Name:DB_PASSWORD,Value:hunter2,ValueFrom:nil,}',
    '[map[name:DB_PASSWORD value:hunter2] map[name:MODE value:visible]]',
    'args:\n- --password\n- two hunter2\n- --mode\n- visible',
    'args:\n  - "--client-secret"\n  - "-hunter2"\n  - visible',
    'args:\n- --token\n- |\n  one\n  hunter2\n- visible',
    'args:\n- DB_PASSWORD=two hunter2\n- MODE=visible',
    'args:\n- --db-password=two hunter2\n- MODE=visible',
    'args:\n- |-\n  SIGNING_KEY=one\n  hunter2\n- visible',
    'args: [--password, hunter2, --mode, visible]',
    '["--requirepass","two hunter2","visible"]',
    JSON.stringify(['--api-key', 'hunter2', 'visible'], null, 2),
    '["visible", "DB_PASSWORD=two hunter2"]',
    "sh -c 'tool --mode visible --password hunter2'",
    'tool -token "two hunter2" visible',
    'tool \\\n  --password \\\n  hunter2 \\\n  visible',
    'visible SECRET_KEY_BASE=hunter2',
    'visible -Ddb.password=hunter2',
    'visible Server=db;Password=hunter2',
    'redis://:hunter2@cache.example:6379/visible',
    'postgres://app:a/hunter2@db.example/visible',
    'app:hunter2@tcp(db.example:3306)/visible',
    'https://hunter2@git.example/visible',
    'bad values map[db:map[mode:visible password:hunter2 user:app]]',
    'visible: {user: app, password: hunter2}',
    'db:\n  password: hunter2\n  user: visible',
    '<user>visible</user><password>hunter2</password>',
    'visible Uid=app;Pwd=hunter2',
    '- name: API_TOKENS\n  value: hunter2\n- visible',
    'curl -s -u app:hunter2 visible',
    'password: |\n  one\n  hunter2\nnext: visible',
    'password:\n  value: hunter2\nnext: visible',
    'apiKeys:\n- hunter2\nnext: visible',
  ])('masks only the secret in %j', (text) => {
    expect(mask(text)).not.toContain('hunter2');
    expect(mask(text)).toContain('(masked)');
    expect(mask(text)).toContain('visible');
  });

  test.each([
    '- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: password\n- name: MODE\n  value: fast\n',
    '- name: DB_PASSWORD_FILE\n  value: /run/db\n\n- name: TOKENIZER\n  value: words',
    '[{"name":"DB_PASSWORD"},{"value":"fast","name":"MODE"}]',
    '- --use-service-account-credentials\n- --v=2',
    '  --use-service-account-credentials=true \\\n  --token-auth-file=/etc/tokens.csv',
    '--service-account-max-token-expiration=24h --tls-private-key-file=/etc/a.key',
    'https://registry.example:5000/app@sha256:0a1b',
    'OLDPWD=/root bypass=1',
  ])('keeps %j', (text) => {
    expect(mask(text)).toBe(text);
  });

  test.each([
    ' ',
    '- ',
    '\\"',
    '"\\n',
    'value: ',
    'name: TOKEN, ',
    'name: TOKEN\n',
    '--token ',
    'token=',
    'A',
    "'",
    'a:',
    '://a:',
  ])('a long run of %j is quick', (unit) => {
    const started = performance.now();
    mask(unit.repeat(262_144 / unit.length));
    expect(performance.now() - started).toBeLessThan(10_000);
  });
});

test("a volume's secret is only a name, and stays", () => {
  const text = 'volumes:\n- name: tls\n  secret:\n    secretName: web\n';
  expect(maskFile(text)).toBe(text);
});

test("an add-on's diff shows the names in env and args, and no secret on either side", () => {
  const pod = (env: object[], args: string[]) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web' },
    spec: { containers: [{ env, args }] },
  });
  const [bare, full] = [pod([], []), pod(ENV, ['--password', 'hunter2', 'TOKEN=one\nhunter2'])];
  for (const pair of [
    [bare, full],
    [full, bare],
  ] as [typeof bare, typeof bare][]) {
    const diff = objectDiffOf(changeOf('changed', pair, hiderOf([]))).join('\n');
    expect(diff).not.toContain('hunter2');
    for (const word of ['DB_PASSWORD', 'API_TOKEN', '--password', 'visible']) expect(diff).toContain(word);
  }
});

test('data keeps its shape', () => {
  const data = { env: [...ENV, { name: 'PIN_SECRET', value: 1234 }], args: ['--token', 'x', '--v', '2'] };
  expect(maskData(data, maskLog)).toEqual({
    env: data.env.map(({ name }) => ({ name, value: name === 'MODE' ? 'visible' : '(masked)' })),
    args: ['--token', '(masked)', '--v', '2'],
  });
});
