import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { CERTIFICATE_NAMES } from '../../src/cluster/upkeep/certificates.ts';
import { BUSYBOX, runPod, siteOf } from '../lab/checks.ts';
import { askDaemon, makeDue } from '../lab/daemon.ts';
import { eventually } from '../lab/process.ts';
import { useSavedLab } from '../lab/saved.ts';

const HOSTS = ['cp1', 'w1'];
const lab = useSavedLab('workers');
const publicKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ type: 'spki', format: 'pem' });

/** Of every file that has an expiry, and of every key beside one. */
const digestsOn = async (host: string) =>
  (
    await lab.ssh(
      host,
      `awk -F '\\t' '$6 ~ /^[0-9]+$/ { print $1 }' /var/lib/garboard/files | sed 'p; s/crt$/key/' | sort -u | xargs sha256sum`,
    )
  ).split('\n');

test('every certificate that falls due is renewed with a new key, with no drift, and only the kubelets restart', async () => {
  const before = (await Promise.all(HOSTS.map(digestsOn))).flat();
  const invocations = await lab.invocations(HOSTS);
  // One after the other: with months left, a host that finds the turn taken asks again only in ten minutes.
  for (const host of HOSTS) {
    await makeDue(lab, host);
    await eventually(
      async () => expect((await lab.succeed('history')).stdout).toContain(`the kubelet on ${host} shows`),
      90,
    );
  }
  await eventually(async () => {
    const after = (await Promise.all(HOSTS.map(digestsOn))).flat();
    expect([after.length, after.filter((line) => before.includes(line))]).toEqual([before.length, []]);
  }, 60);
  await eventually(() => lab.expectConverged(), 30);
  expect(await runPod(lab, 'w1', BUSYBOX, 'echo heard')).toBe('heard');
  expect(await lab.restartedSince(invocations, HOSTS)).toEqual(['cp1 kubelet', 'w1 kubelet']);
  await eventually(async () =>
    expect((await lab.succeed('history')).stdout).toMatch(/the daemon on cp1 +renew \d+ certificates of w1 .*done/),
  );
  expect(await lab.ssh('cp1', 'curl -sf http://127.0.0.1:7452/metrics')).toMatch(
    /garboard_certificate_expiry_timestamp_seconds\{path="\/etc\/kubernetes\/admin.conf"\} \d+[^]*garboard_alert\{name="EtcdMemberDown",host="cp1"\} 0/,
  );
  expect((await lab.succeed('status', '--oneline')).stdout).toMatch(
    /^OK: cluster \S+ is healthy \| problems=0 [^\n]*\n$/,
  );
});

test('a worker that asks for every certificate gets only those of a Node, in its own name', async () => {
  const all = Object.fromEntries(CERTIFICATE_NAMES.map((name) => [name, publicKey]));
  const certs = Object.values(JSON.parse((await askDaemon(lab, 'w1', 'cp1', '/certificates', all)).text)).map(
    (pem) => new X509Certificate(pem as string),
  );
  const subjects = certs.map(({ subject }) => subject.replace('\n', ' '));
  expect(new Set(subjects)).toEqual(
    new Set([
      'O=garboard:serial:0 CN=garboard:host:w1',
      'O=system:nodes CN=system:node:w1',
      ...[
        'system:kube-proxy',
        ...['routes', 'policy', 'speaker', 'metrics', 'agent:w1'].map((name) => `garboard:${name}`),
      ].map((name) => `CN=${name}`),
    ]),
  );
  expect(new Set(certs.flatMap(({ subjectAltName }) => subjectAltName?.split(', ') ?? []))).toEqual(
    new Set(['DNS:w1', `IP Address:${lab.ips.w1}`]),
  );
});

test("its kubelet's certificate, its identity at another address, and a removed host get nothing", async () => {
  const ask = (from: string, pem?: string) => askDaemon(lab, from, 'cp1', '/certificates', { kubelet: publicKey }, pem);
  expect(await ask('w1', 'kubelet-client.pem')).toMatchObject({ status: 403 });
  expect(await askDaemon(lab, 'w1', 'cp1', '/lock', {})).toEqual({
    status: 403,
    text: 'only a core host may take the lock',
  });
  const identity = await lab.ssh('w2', 'cat /etc/kubernetes/pki/host.pem');
  const copy = `mkdir -p /etc/kubernetes/pki; cat > /etc/kubernetes/pki/copy.pem <<'END'\n${identity}\nEND`;
  await Promise.all(['w1', 'w2'].map((host) => lab.ssh(host, copy)));
  expect([(await ask('w1', 'copy.pem')).status, (await ask('w2', 'copy.pem')).status]).toEqual([403, 200]);
  lab.edit({ hosts: siteOf(lab).hosts.filter(({ name }) => name !== 'w2') });
  await lab.apply('--allow', 'remove-host');
  expect(await ask('w2', 'copy.pem')).toEqual({ status: 403, text: 'its record does not list w2 at that address' });
});
