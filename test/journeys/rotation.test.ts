import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { apiClient } from '../lab/api.ts';
import { useSavedLab } from '../lab/saved.ts';

const lab = useSavedLab('single');
const rotate = (what: string) => lab.succeed('rotate', what, '--yes', '--allow', 'restart-pods');
const certificate = async (name: string) =>
  new X509Certificate(await lab.ssh('cp1', `cat /etc/kubernetes/pki/${name}.crt`));

test('after a rotation of the encryption key, a stored Secret names the new one', async () => {
  await lab.kubectl('cp1', 'create secret generic kept --from-literal=a=b');
  const keyInUse = () =>
    lab.etcdctl('cp1', "get /registry/secrets/default/kept | grep -ao 'k8s:enc:secretbox:v1:[^:]*'");
  const former = await keyInUse();
  await rotate('encryption-key');
  expect(await keyInUse()).not.toBe(former);
});

test('a rotation of the certificates gives the API server a new one, and one of the service-account key ends old tokens', async () => {
  const [former, token] = [await certificate('apiserver'), await lab.kubectl('cp1', 'create token default')];
  const status = () =>
    lab.ssh(
      'cp1',
      `curl -sk -o /dev/null -w '%{http_code}' -H 'Authorization: Bearer ${token}' https://127.0.0.1:7445/version`,
    );
  await rotate('certificates');
  expect([(await certificate('apiserver')).serialNumber === former.serialNumber, await status()]).toEqual([
    false,
    '200',
  ]);
  await rotate('service-account-key');
  expect(await status()).toBe('401');
});

test('after a rotation of the CAs, the old kubeconfig fails and the new certificates have the new CA', async () => {
  const [former, api] = [await certificate('ca'), await apiClient(lab)];
  expect(await lab.refusalsOf('rotate', 'ca', '--yes')).toEqual(['restart-pods']);
  await rotate('ca');
  const [ca, serving] = [await certificate('ca'), await certificate('apiserver')];
  expect([serving.verify(ca.publicKey), serving.verify(former.publicKey)]).toEqual([true, false]);
  await expect(api.write('cp1', 'with-the-old-ca')).rejects.toThrow(/certificate/);
  expect(await lab.kubectl('cp1', 'get secret kept -o jsonpath={.data.a}')).toBe(btoa('b'));
  await lab.expectConverged();
});
