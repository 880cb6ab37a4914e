import { createPrivateKey } from 'node:crypto';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { certificatesIn } from '../../schema/fields/file-fields.ts';
import { isIp } from '../../util/ip.ts';
import { fault, type PlacedHost, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function etcdFindings({ etcd, api, hosts }: ReadableSite): DiagnosticAt<Path>[] {
  const { heartbeatMs = 100, electionMs = 1000, frontend } = etcd ?? {};
  return [
    ...fault(
      electionMs < 5 * heartbeatMs,
      ['etcd', etcd?.electionMs ? 'electionMs' : 'heartbeatMs'],
      `an election timeout of ${electionMs} ms is less than five heartbeats of ${heartbeatMs} ms`,
      `Set etcd.electionMs to ${Math.min(10 * heartbeatMs, 50000)}.`,
    ),
    ...hosts.flatMap((host) => certificateFindings(host, frontend ? api?.address : undefined)),
  ];
}

const [SERVER_AUTH, CLIENT_AUTH] = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2'];

function certificateFindings(
  { etcdCertificate, path, ip }: PlacedHost,
  frontend: string | undefined,
): DiagnosticAt<Path>[] {
  const [leaf, issuer] = certificatesIn(etcdCertificate?.cert.reveal() ?? '');
  const key = etcdCertificate?.key.reveal();
  if (!leaf) return [];
  const at = [...path, 'etcdCertificate', 'cert'];
  const names = ['localhost', '127.0.0.1', ip, ...(frontend ? [frontend] : [])];
  const lacking = names.filter(
    (name) => !(isIp(name) ? leaf.checkIP(name) : leaf.checkHost(name, { subject: 'never' })),
  );
  const usages: string[] | undefined = leaf.keyUsage;
  return [
    ...fault(
      !issuer || !leaf.verify(issuer.publicKey),
      at,
      'the certificate is not followed by the one that signed it',
      "Put the certificate of etcd's CA after it, in the same file.",
    ),
    ...fault(
      lacking.length > 0,
      at,
      `the certificate does not name ${lacking.join(', ')}`,
      'Add them as alternative names.',
    ),
    ...fault(
      usages && ![SERVER_AUTH, CLIENT_AUTH].every((usage) => usages.includes(usage)),
      at,
      'etcd also uses its certificate as a client, which this one does not allow',
      'Give it the extended key usages serverAuth and clientAuth.',
    ),
    ...fault(
      key && !leaf.checkPrivateKey(createPrivateKey(key)),
      [...path, 'etcdCertificate', 'key'],
      'the key does not belong to the certificate',
      'Check both paths.',
    ),
  ];
}
