import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { garboard, LAB, onHost, withLab } from './bench-lab.js';

const SIZES_MB = [100, 1000];
/** Of the peak with the larger database, against that with the smaller. */
const MAX_GROWTH = 1.25;

const PKI = '/etc/kubernetes/pki/etcd';
const fill = (from, to) => `head -c 750000 /dev/urandom | base64 -w 0 > /root/megabyte
for number in $(seq ${from + 1} ${to}); do
  etcdctl --cacert ${PKI}/ca.crt --cert ${PKI}/healthcheck-client.crt --key ${PKI}/healthcheck-client.key \\
    --command-timeout 1m put "/filler/$number" < /root/megabyte > /dev/null
done`;

/** Returns whether the peak memory of an encrypted backup, and of its restore, stayed flat. */
export async function benchMemory() {
  const identity = await generateIdentity();
  const recipient = await identityToRecipient(identity);
  const [key, file] = [join(LAB, 'key.txt'), join(LAB, 'bench.backup')];
  const [small, large] = await withLab(['--control-planes', '1', '--workers', '0'], () => {
    writeFileSync(key, identity);
    garboard('apply', '--yes');
    return SIZES_MB.map((size, index) => {
      console.error(`Filling etcd to ${size} MB`);
      onHost('cp1', fill(SIZES_MB[index - 1] ?? 0, size));
      const backup = garboard('backup', '--output', file, '--recipient', recipient);
      const restore = garboard('restore', file, '--identity', key, '--yes');
      const megabytes = statSync(file).size / 1e6;
      rmSync(file);
      return { megabytes, backup, restore };
    });
  });
  return ['backup', 'restore']
    .map((name) => {
      const isFlat = large[name].megabytes <= small[name].megabytes * MAX_GROWTH;
      const figures = [small, large].map(
        (run) =>
          `${run[name].megabytes.toFixed(0)} MB for ${run.megabytes.toFixed(0)} MB in ${run[name].seconds.toFixed(0)} s`,
      );
      console.log(
        `${name}: peak memory ${figures.join(', ')}; target ${MAX_GROWTH} times: ${isFlat ? 'met' : 'MISSED'}`,
      );
      return isFlat;
    })
    .every(Boolean);
}
