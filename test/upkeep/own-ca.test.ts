import { KeyObject, X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  BasicConstraintsExtension,
  KeyUsageFlags,
  KeyUsagesExtension,
  X509CertificateGenerator,
} from '../../src/pki/x509.ts';
import { useLab } from '../lab/lab.ts';
import { eventually } from '../lab/process.ts';
import { done, inOrder } from '../lab/progress.ts';

const LIFETIME_SECONDS = 180;
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

const lab = useLab('--control-planes', '1', '--workers', '0');

async function authority(name: string, seconds: number, issuer?) {
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: issuer?.certificate.subject ?? `CN=${name}`,
    notBefore: new Date(Date.now() - 3_600_000),
    notAfter: new Date(Date.now() + seconds * 1000),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: (issuer?.keys ?? keys).privateKey,
    extensions: [
      new BasicConstraintsExtension(true, undefined, true),
      new KeyUsagesExtension(KeyUsageFlags.keyCertSign, true),
    ],
  });
  return { keys, certificate };
}

async function saveIntermediate(name: string, root) {
  const { keys, certificate } = await authority(name, LIFETIME_SECONDS, root);
  const files = { cert: `${name}.pem`, key: `${name}.key` };
  writeFileSync(join(lab.directory, files.cert), `${certificate.toString('pem')}\n${root.certificate.toString('pem')}`);
  writeFileSync(
    join(lab.directory, files.key),
    KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }),
  );
  return files;
}

const subjectOf = async (file: string) =>
  new X509Certificate(await lab.ssh('cp1', `cat /etc/kubernetes/pki/${file}`)).subject;

test("a cluster is bootstrapped on the operator's own intermediates", async () => {
  const root = await authority('root', 86_400);
  lab.edit({ pki: { cluster: await saveIntermediate('ours', root), etcd: await saveIntermediate('our-etcd', root) } });
  await lab.apply();
  await lab.succeed('verify');
  expect([await subjectOf('ca.crt'), await subjectOf('etcd/ca.crt')]).toEqual(['CN=ours', 'CN=our-etcd']);
  await lab.kubectl('cp1', 'create secret generic kept --from-literal=word=still-here');
});

test('once they have expired, rotate ca replaces them over SSH alone, although another rotation is unfinished', async () => {
  const rotateTokens = ['rotate', 'service-account-key', '--yes', '--allow', 'restart-pods'];
  await lab.killAt(inOrder(done('record'), done('restart:kube-apiserver'), done('record')), ...rotateTokens);
  const list = () => lab.trySsh('cp1', 'kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes');
  await eventually(async () => expect((await list()).stderr).toContain('expired'), LIFETIME_SECONDS + 30);
  lab.edit({ pki: undefined });
  expect((await lab.json(1, 'status')).notes.join('\n')).toContain('garboard rotate ca');
  expect((await lab.json(4, ...rotateTokens)).refusals).toMatchObject([{ code: 'ca-lapsed' }]);

  await lab.succeed('rotate', 'ca', '--yes', '--allow', 'restart-pods');
  expect(await subjectOf('ca.crt')).not.toBe('CN=ours');
  expect(await lab.kubectl('cp1', 'get secret kept -o jsonpath={.data.word}')).toBe(btoa('still-here'));
  await lab.succeed('verify');

  const tokenKeys = () => lab.ssh('cp1', 'grep -c BEGIN /etc/kubernetes/pki/sa.pub');
  expect(await tokenKeys()).toBe('2');
  await lab.succeed(...rotateTokens);
  expect(await tokenKeys()).toBe('1');
  await lab.expectConverged();
});

test('rotate certificates gives the API server a new one', async () => {
  const serial = async () =>
    new X509Certificate(await lab.ssh('cp1', 'cat /etc/kubernetes/pki/apiserver.crt')).serialNumber;
  const former = await serial();
  await lab.succeed('rotate', 'certificates', '--yes');
  expect(await serial()).not.toBe(former);
  await lab.succeed('status');
});
