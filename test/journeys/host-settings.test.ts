import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BUSYBOX, nodeOf, runPod, siteOf } from '../lab/checks.ts';
import { idsOf, WORKER } from '../lab/lab.ts';
import { create, sleeperSpec } from '../lab/pods.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('workers');
const AWKWARD = `a "b" 'c' $HOME %n \`id\` \\\nsecond line\n`;
const SYSCTL = '/proc/sys/net/core/somaxconn';
const LOCAL_FILES = {
  'motd.txt': AWKWARD,
  'token.txt': 'open-sesame\n',
  'app.conf': 'good\n',
  'app.service': '[Service]\nExecStart=/bin/sh -c "grep good /etc/app/deep/app.conf && exec sleep infinity"\n',
  // A second runtime, which leaves a trace.
  'traced.sh': '#!/bin/sh\ntouch /run/traced\nexec /usr/local/bin/runc "$@"\n',
  'pod.yaml': JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'fixed' }, spec: sleeperSpec({}) }),
};
const write = (name: string, text: string) => writeFileSync(join(lab.directory, name), text);
const NODES = {
  sysctls: {
    'net.core.somaxconn': 1234,
    'net.ipv4.ip_local_port_range': '33000  60000',
    // The first also sets the second, whose former value must be noted before that.
    'net.ipv6.conf.all.disable_ipv6': 1,
    'net.ipv6.conf.lo.disable_ipv6': 1,
  },
  modules: ['overlay'],
  packages: [{ name: 'age', dnf: 'other' }],
  files: {
    '/etc/motd': './motd.txt',
    '/etc/app/token': { source: './token.txt', secret: true },
    '/etc/app/deep/app.conf': { source: './app.conf', restart: ['app'] },
    '/etc/systemd/system/app.service': { source: './app.service', restart: ['app'] },
  },
};
const FAST = {
  files: { '/opt/traced/runtime': { source: './traced.sh', mode: '0755' } },
  runtimes: { traced: { binary: '/opt/traced/runtime' } },
  containerd: { plugins: { 'io.containerd.grpc.v1.cri': { max_concurrent_downloads: 7 } } },
  staticPods: { fixed: './pod.yaml' },
};
const state = (host: string) =>
  lab.ssh(host, `cat ${SYSCTL} /etc/motd; ls -d /etc/app 2> /dev/null || true; systemctl is-active app || true`);
let original: string;
let plain: object;

test('settings reach every Node, also one that joins by script, while another apt holds the lists', async () => {
  for (const [name, text] of Object.entries(LOCAL_FILES)) write(name, text);
  [original, plain] = [await state('w1'), siteOf(lab)];
  await lab.ssh(
    'w1',
    'rm -rf /var/lib/apt/lists/*; touch /run/hold; echo \'APT::Update::Pre-Invoke { "while [ -e /run/hold ]; do sleep 1; done"; };\' > /run/apt.conf; systemd-run --quiet apt-get -c /run/apt.conf update',
  );
  const joiner = { name: 'spare1', ip: lab.ips.spare1, roles: WORKER, join: 'script' };
  const hosts = plain.hosts.map((host) => (host.name === 'w2' ? { ...host, group: 'fast' } : host));
  lab.edit({ nodes: NODES, groups: { fast: FAST }, hosts: [...hosts, joiner] });
  const { stdout: plan } = await lab.succeed('plan', '--verbose');
  expect([plan.includes('second line'), plan.includes('open-sesame')]).toEqual([true, false]);

  const applying = lab.start('apply', '--yes', '--verbose');
  await applying.reaches(/site-packages:w1/);
  await lab.ssh('w1', 'sleep 4; rm /run/hold');
  expect(await applying.result).toMatchObject({ code: 0 });
  const { stdout: script } = await lab.succeed('join-script', 'spare1');
  await lab.ssh('spare1', `echo ${btoa(script)} | base64 -d | sh`);
  for (const host of ['cp1', 'w1', 'w2', 'spare1']) {
    expect(await state(host)).toBe(`1234\n${AWKWARD}/etc/app\nactive`);
    expect(await lab.ssh(host, 'command -v age; stat -c %a /etc/app/token')).toBe('/usr/bin/age\n600');
  }
  await lab.apply();
  await lab.expectConverged();
});

test("a pod of the RuntimeClass runs under the second runtime, beside the group's static pod and containerd settings", async () => {
  await create(lab, {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'traced' },
    spec: sleeperSpec({ runtimeClassName: 'traced' }),
  });
  await eventually(() => lab.kubectl('cp1', 'wait pod/traced pod/fixed-w2 --for condition=Ready --timeout 60s'), 90);
  expect(await lab.ssh('w2', 'ls /run/traced; containerd config dump | grep max_concurrent_downloads')).toMatch(
    /traced[^]*= 7/,
  );
  await lab.kubectl('cp1', 'delete pod traced');
});

test('they survive a reboot, and a change by hand is drift', async () => {
  await lab.act('stop', 'w1');
  await lab.act('start', 'w1');
  await eventually(async () => expect(await lab.ssh('w1', `cat ${SYSCTL}`)).toBe('1234'), 30);
  await eventually(() => lab.expectConverged());
  await lab.ssh('w1', `echo 99 > ${SYSCTL}; echo mine > /etc/motd; apt-get -qy remove age > /dev/null`);
  const { steps } = await lab.json(0, 'plan');
  expect(steps).toMatchObject([
    { id: 'site-packages:w1' },
    { id: 'settings:w1', summary: expect.stringMatching(/somaxconn is 99.*\/etc\/motd was edited/) },
  ]);
  await lab.apply();
  expect(await state('w1')).toContain(`1234\n${AWKWARD}`);
});

test('a bad setting stops at the first host, which is left as it was', async () => {
  const workers = ['spare1', 'w1', 'w2'];
  const before = await Promise.all(workers.map(state));
  const sysctls = { 'net.core.somaxconn': 77 };
  write('motd.txt', 'new\n');
  for (const [change, conf] of [
    [{ sysctls: { ...sysctls, 'net.ipv4.tcp_syncookies': 'never' } }, 'good'],
    [{ sysctls }, 'bad'],
  ] as const) {
    write('app.conf', `${conf}\n`);
    lab.edit({ nodes: { ...NODES, ...change } });
    const { stderr } = await lab.exits(1, 'apply', '--yes', '--verbose');
    expect(new Set(stderr.match(/settings:\w+/g))).toEqual(new Set(['settings:spare1']));
    expect(await Promise.all(workers.map(state))).toEqual(before);
  }
  write('motd.txt', AWKWARD);
  write('app.conf', 'good\n');
  lab.edit({ nodes: NODES });
  expect(idsOf(await lab.apply()).filter((id) => id.startsWith('settings'))).toEqual([]);
});

test('a hook holds a Node back until it succeeds', async () => {
  const hooks = {
    beforeDrain: ['echo out >> /run/hooks'],
    beforeReturn: ['echo in >> /run/hooks; test -e /run/recovered'],
  };
  lab.edit({ nodes: { ...NODES, hooks } });
  await lab.apply();
  const maintaining = lab.start('maintain', 'w1', '--run', 'true', '--yes');
  await eventually(async () => expect(await lab.ssh('w1', 'cat /run/hooks')).toMatch(/^out\nin\nin/), 90);
  expect((await nodeOf(lab, 'w1')).spec.unschedulable).toBe(true);
  await lab.ssh('w1', 'touch /run/recovered');
  expect(await maintaining.result).toMatchObject({ code: 0 });
  expect((await nodeOf(lab, 'w1')).spec.unschedulable).toBeUndefined();
});

test('deleted from the site file they are undone, but for the package, and cluster settings take their place', async () => {
  // It stands in for the stub domain's server, and keeps the first query.
  const listening = 'systemd-socket-activate --datagram --listen 5353 sh -c "head -c 30 <&3 > /run/query"';
  await lab.ssh('w1', `systemd-run --quiet ${listening}`);
  lab.edit({
    nodes: undefined,
    groups: undefined,
    hosts: [...plain.hosts, siteOf(lab).hosts.at(-1)],
    featureGates: { ImageVolume: true },
    scheduler: { config: { profiles: [{ schedulerName: 'default-scheduler' }, { schedulerName: 'second' }] } },
    dns: { stubDomains: { 'corp.example': [`${lab.ips.w1}:5353`] } },
  });
  await lab.apply();
  for (const host of ['w1', 'w2']) expect(await state(host)).toBe(original);
  expect(await lab.ssh('w2', 'cat /proc/sys/net/ipv6/conf/lo/disable_ipv6')).toBe('0');
  expect(
    await lab.ssh('w2', 'command -v age; ls -d /opt/traced /var/lib/garboard/{settings,replaced} 2> /dev/null || true'),
  ).toBe('/usr/bin/age');
  expect(await lab.kubectl('cp1', 'get runtimeclasses -o name')).toBe('');
  await eventually(async () => expect(await lab.kubectl('cp1', 'get pods -o name')).toBe(''), 90);
  // A kubelet that has just restarted reports CoreDNS as not ready until it has probed it.
  await eventually(() => lab.expectConverged(), 20);

  expect(await lab.kubectl('cp1', 'get --raw /metrics | grep feature_enabled.*ImageVolume.,')).toMatch(/ 1$/);
  await create(lab, {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'placed' },
    spec: sleeperSpec({ schedulerName: 'second' }),
  });
  await lab.kubectl('cp1', 'wait pod/placed --for condition=PodScheduled --timeout 60s');
  await lab.kubectl('cp1', '-n kube-system rollout restart deployment coredns');
  await eventually(async () => {
    await runPod(lab, 'w2', BUSYBOX, 'timeout 2 nslookup -type=a db.corp.example. || echo asked');
    expect(await lab.ssh('w1', 'cat /run/query')).toContain('corp');
  }, 120);
});
