import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { nodeOf, siteOf } from '../lab/checks.ts';
import { seedCloudInit } from '../lab/cloud-init.ts';
import { CORE, idsOf, LOCAL_BACKUPS, useLab, WORKER } from '../lab/lab.ts';
import { eventually, run } from '../lab/process.ts';

const lab = useLab('--control-planes', '3', '--workers', '1', '--kubernetes', '1.33.4');

// cp3 is only a machine here. It becomes the worker that the site file never lists.
const GUEST = 'cp3';
let ca: string;
let admin: { cert: string; key: string };
let guestScript: string;

const inLab = (name: string, text: string) => {
  writeFileSync(join(lab.directory, name), text);
  return join(lab.directory, name);
};
const tokenFor = async (host: string, ...flags: string[]) =>
  (await lab.succeed('join-script', host, '--token', ...flags)).stdout.trim();
const withToken = (token: string) => ['--header', `X-Auth-Token: ${token}`];
const asAdmin = () => ['--cert', admin.cert, '--key', admin.key];
const guestQuery = () => `hostname=guest&ip=${lab.ips[GUEST]}`;

async function ask(path: string, options: string[], base = `https://${lab.ips.cp2}:9000`) {
  const curl = ['-q', '-sS', '--globoff', '--noproxy', '*', '--cacert', ca, '--write-out', '\n%{http_code}'];
  const { stdout, all, code } = await run('curl', [...curl, ...options, `${base}/api/v1.0/${path}`]);
  expect(code, all).toBe(0);
  return { status: Number(stdout.slice(-3)), text: stdout.slice(0, -4) };
}

const runScript = (host: string, script: string) =>
  lab.trySsh(host, `echo ${Buffer.from(script).toString('base64')} | base64 -d | sh`);

const tracesOn = (host: string) =>
  lab.ssh(
    host,
    'ls -d /{etc,opt,var/lib}/garboard /etc/kubernetes /run/garboard-jo* /etc/systemd/system/garboard* 2> /dev/null || true',
  );

const servedEntries = () => lab.kubectl('cp2', 'get configmap -n kube-system -l garboard/served -o name');

const loginsOn = async (host: string) => Number(await lab.ssh(host, 'journalctl -u ssh --no-pager | grep -c Accepted'));

test('a host that has yet to join is a warning, and no failure', async () => {
  lab.edit({
    firewall: {},
    hosts: [
      { name: 'cp1', ip: lab.ips.cp1, roles: ['control-plane'] },
      { name: 'cp2', ip: lab.ips.cp2, roles: CORE },
      {
        name: 'w1',
        ip: lab.ips.w1,
        roles: WORKER,
        join: 'script',
        labels: { tier: 'web' },
        staticLabels: { rack: 'a' },
      },
    ],
  });
  await lab.apply();
  const plan = await lab.json(0, 'plan', '--detailed-exitcode');
  expect(plan.warnings).toContainEqual(expect.stringContaining('garboard join-script w1'));
  expect(await lab.json(0, 'status')).toMatchObject({ healthy: true, hosts: [{}, {}, { name: 'w1', awaited: true }] });
  expect(await tracesOn('w1')).toBe('');

  const config = parse(
    (await lab.succeed('kubeconfig', '--user', 'drydock', '--group', 'garboard:provisioners')).stdout,
  );
  ca = inLab('ca.crt', atob(config.clusters[0].cluster['certificate-authority-data']));
  const { user } = config.users[0];
  admin = {
    cert: inLab('admin.crt', atob(user['client-certificate-data'])),
    key: inLab('admin.key', atob(user['client-key-data'])),
  };
});

test('bad requests get a clear refusal, and change nothing', async () => {
  const [guest, other] = [withToken(await tokenFor('guest')), withToken(await tokenFor('other'))];
  const refusals: [string, string[], number, RegExp][] = [
    [guestQuery(), [], 401, /token/],
    [guestQuery(), other, 403, /other.*guest/],
    [`hostname=a%3Breboot&ip=${lab.ips[GUEST]}`, asAdmin(), 400, /hostname.*a;reboot/],
    [`${guestQuery()}&labels.static=a=%24(reboot)`, guest, 400, /labels\.static/],
    [`hostname=cp1&ip=${lab.ips.cp1}`, asAdmin(), 403, /cp1/],
    [`hostname=guest&ip=${lab.ips.cp1}`, guest, 409, /cp1/],
  ];
  for (const [query, options, code, message] of refusals) {
    const { status, text } = await ask(`join-scripts?${query}`, options);
    expect({ status, ...JSON.parse(text) }).toMatchObject({
      status: 'Failure',
      code,
      message: expect.stringMatching(message),
    });
    expect(status).toBe(code);
  }
  expect(await servedEntries()).toBe('');
  expect((await lab.exits(4, 'join-script', 'cp1')).stderr).toContain('code: forbidden');
});

test('a script that has expired, is cut short, or runs on another machine changes nothing', async () => {
  const { stdout: script } = await lab.succeed('join-script', 'w1', '--ttl', '1s');
  await sleep(2000);
  expect(await runScript('w1', script)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/this script expired at/),
  });
  const { stdout: valid } = await lab.succeed('join-script', 'w1');
  expect((await runScript('w1', valid.slice(0, valid.lastIndexOf('}')))).stderr).not.toContain('Joining');
  expect((await runScript(GUEST, valid)).stderr).toContain(`this machine does not have the address ${lab.ips.w1}`);
  expect([await tracesOn('w1'), await tracesOn(GUEST)]).toEqual(['', '']);
});

test('a blank host fetches its script from serve and pipes it to a shell, with the first address dead', async () => {
  const token = await tokenFor('guest');
  const query = `${guestQuery()}&design_ref=x&domain=lab.test&labels.static=disk=ssd&labels.dynamic=ceph=enabled&leave_kubectl=true`;
  await lab.act('cut', 'cp1');
  const { code, all } = await lab.trySsh(
    GUEST,
    `echo ${btoa(await lab.ssh('cp2', 'cat /etc/kubernetes/pki/ca.crt'))} | base64 -d > /tmp/ca.crt
    curl -fsS --cacert /tmp/ca.crt -H 'X-Auth-Token: ${token}' 'https://${lab.ips.cp2}:9000/api/v1.0/join-scripts?${query}' |
      tee /tmp/script | sh`,
  );
  await lab.act('mend', 'cp1');
  expect(code, all).toBe(0);
  expect(all).toMatch(new RegExp(`through ${lab.ips.cp1}[^]*through ${lab.ips.cp2}[^]*guest has joined`));
  guestScript = await lab.ssh(GUEST, 'cat /tmp/script');
  expect((await nodeOf(lab, 'guest', 'cp2')).metadata.labels).toMatchObject({ disk: 'ssd', ceph: 'enabled' });
  expect(await lab.ssh(GUEST, 'grep guest /etc/hosts')).toBe('127.0.0.1 guest.lab.test guest');
  expect(await lab.ssh(GUEST, 'kubectl version --client; ls /etc/kubernetes/*.conf /etc/kubernetes/pki/*.key')).toMatch(
    /^Client Version(?![^]*(admin\.conf|ca\.key))/,
  );
  expect(await lab.ssh('cp2', 'journalctl -u garboard-serve -o cat | grep script-issued')).toContain('token for guest');
});

test('run again, the script changes nothing, and no new one can replace the Node', async () => {
  const before = await lab.invocations([GUEST]);
  expect(await runScript(GUEST, guestScript)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('nothing was changed'),
  });
  expect(await lab.restartedSince(before, [GUEST])).toEqual([]);
  expect(await ask(`join-scripts?${guestQuery()}`, asAdmin())).toMatchObject({
    status: 409,
    text: expect.stringContaining('kubectl delete node guest'),
  });
});

test('another host joins through cloud-init, from a NoCloud seed', async () => {
  await seedCloudInit(lab, 'w1', (await lab.succeed('join-script', 'w1', '--cloud-init')).stdout);
  await lab.act('stop', 'w1');
  await lab.act('start', 'w1');
  const status = await lab.trySsh('w1', 'cloud-init status --wait --long; cat /var/log/cloud-init-output.log');
  expect(status.stdout, status.all).toMatch(/status: done[^]*DataSourceNoCloud[^]*w1 has joined/);
  expect((await nodeOf(lab, 'w1', 'cp2')).metadata.labels).toMatchObject({ tier: 'web', rack: 'a' });
  expect(await lab.ssh('w1', 'ls /run | grep garboard-join || true')).toBe('');
});

test('both count in plan and status, are as apply would have made them, and pass verify', async () => {
  const ran = idsOf(await lab.apply());
  expect(ran.filter((id) => /:(w1|guest)$/.test(id))).toEqual([]);
  await lab.expectConverged();
  const { hosts, healthy } = await lab.json(0, 'status');
  expect({ healthy, names: hosts.map(({ name }) => name) }).toEqual({
    healthy: true,
    names: ['cp1', 'cp2', 'guest', 'w1'],
  });
  const { ok, checks } = await lab.json(0, 'verify');
  expect(ok).toBe(true);
  expect(checks).toContainEqual(expect.objectContaining({ from: 'guest', to: 'w1', ok: true }));
  expect(JSON.parse(await lab.ssh('cp1', 'cat /var/lib/garboard/record.json')).cluster.served).toHaveProperty('guest');
});

test('maintain chooses a host that came through serve by its role', async () => {
  await lab.succeed('maintain', '--role', 'worker', '--run', 'touch /root/maintained', '--yes');
  expect(await lab.ssh(GUEST, 'ls /root/maintained')).toBe('/root/maintained');
  await lab.expectConverged();
});

test("serve on the operator's machine sets labels that survive apply, and hands out artifacts", async () => {
  const service = lab.start('serve', '--listen', '127.0.0.1:19000');
  await service.reaches(/listening/);
  const base = 'https://127.0.0.1:19000';
  try {
    await lab.kubectl('cp2', 'label node w1 stray=1');
    const put = (node: string, labels: object) =>
      ask(`node-labels/${node}`, [...asAdmin(), '--request', 'PUT', '--data', JSON.stringify(labels)], base);
    expect(await put('w1', { osd: 'enabled' })).toMatchObject({ status: 200 });
    expect(await put('w1', { tier: 'db' })).toMatchObject({ status: 409 });
    expect(await put('w9', {})).toMatchObject({ status: 404 });
    for (const from of [base, undefined]) {
      const file = join(lab.directory, 'runc');
      await ask('artifacts/runc/runc', [...asAdmin(), '--output', file], from);
      expect((await run('sha256sum', [file])).stdout.slice(0, 64)).toBe(
        (await lab.ssh('w1', 'sha256sum /usr/local/bin/runc')).slice(0, 64),
      );
    }
  } finally {
    service.child.kill();
  }
  expect((await service.result).code).toBe(0);
  await lab.apply();
  await lab.expectConverged();
  const { labels } = (await nodeOf(lab, 'w1', 'cp2')).metadata;
  expect(labels).toMatchObject({ osd: 'enabled', tier: 'web', rack: 'a' });
  expect(labels).not.toHaveProperty('stray');
});

test('both follow an upgrade, drained in turn, with no login to them', async () => {
  const before = await loginsOn('w1');
  lab.edit({ versions: { kubernetes: '1.34.3' } });
  expect(idsOf(await lab.apply())).toEqual(expect.arrayContaining(['drain:guest', 'drain:w1']));
  // The one more is that of this count.
  expect(await loginsOn('w1')).toBe(before + 1);
  const { hosts } = await lab.json(0, 'status');
  expect(hosts.map(({ node }) => node.kubeletVersion)).toEqual(hosts.map(() => '1.34.3'));
  expect(await lab.json(0, 'verify')).toMatchObject({ ok: true });
});

test('both follow a rotation of the CA, which ends the old tokens', async () => {
  const token = await tokenFor('late');
  await lab.succeed('rotate', 'ca', '--yes', '--allow', 'restart-pods');
  const [own, ...others] = await Promise.all(
    ['cp2', 'w1', GUEST].map((host) => lab.ssh(host, 'cat /etc/kubernetes/pki/ca.crt')),
  );
  expect(others).toEqual([own, own]);
  ca = inLab('ca.crt', own);
  expect(await ask('join-scripts?hostname=late&ip=192.0.2.9', withToken(token))).toMatchObject({ status: 401 });
  await lab.succeed('status');
});

test('one that is off is unreachable, and is reached again after its boot, with a control-plane host down', async () => {
  await lab.act('stop', 'w1');
  expect(await lab.json(1, 'plan')).toMatchObject({ unreachable: ['w1'] });
  await lab.act('cut', 'cp1');
  await lab.act('start', 'w1');
  await eventually(async () => expect(await lab.json(1, 'plan')).toMatchObject({ unreachable: ['cp1'] }));
  await lab.act('mend', 'cp1');
  await eventually(() => lab.succeed('status'));
});

test('the site file takes over a host that came through serve, and removing both leaves nothing', async () => {
  const { hosts } = siteOf(lab);
  lab.edit({ hosts: [...hosts, { name: 'guest', ip: lab.ips[GUEST], roles: WORKER, join: 'script' }] });
  await lab.apply();
  lab.edit({ hosts: hosts.filter(({ name }) => name !== 'w1') });
  await lab.exits(4, 'apply', '--yes');
  const outcome = await lab.apply('--allow', 'remove-host');
  expect(idsOf(outcome)).toEqual(expect.arrayContaining(['drain:w1', 'clean:w1', 'drain:guest', 'clean:guest']));
  expect([await tracesOn('w1'), await tracesOn(GUEST), await servedEntries()]).toEqual(['', '', '']);
  expect(await lab.ssh('w1', 'pgrep -fa "daemon[.]mjs agent|/agent/jo[b]s" || true')).toBe('');
  expect(await lab.ssh('cp1', 'ls /etc/systemd/system /opt/garboard /etc/garboard')).not.toMatch(
    /garboard-serve|served-site/,
  );
  expect((await lab.json(0, 'status')).notes).toEqual([LOCAL_BACKUPS]);
  await lab.expectConverged();
});
