import { createPrivateKey } from 'node:crypto';
import type { DiagnosticAt } from '../../errors/diagnostic.ts';
import { certificatesIn } from '../../schema/fields/file-fields.ts';
import { isIp } from '../../util/ip.ts';
import { diagnosticIf, type PlacedHost, type ReadableSite } from '../tree/readable.ts';
import type { Path } from '../tree/tree.ts';

export function etcdDiagnostics({ etcd, api, hosts }: ReadableSite): DiagnosticAt<Path>[] {
  const { heartbeatMs = 100, electionMs = 1000, frontend } = etcd ?? {};
  return [
    ...diagnosticIf(
      electionMs < 5 * heartbeatMs,
      ['etcd', etcd?.electionMs ? 'electionMs' : 'heartbeatMs'],
      `an election timeout of ${electionMs} ms is less than five heartbeats of ${heartbeatMs} ms`,
      `Set etcd.electionMs to ${Math.min(10 * heartbeatMs, 50000)}.`,
    ),
    ...hosts.flatMap((host) => certificateDiagnostics(host, frontend ? api?.address : undefined)),
  ];
}

const [SERVER_AUTH, CLIENT_AUTH] = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2'];

function certificateDiagnostics(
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
    ...diagnosticIf(
      !issuer || !leaf.verify(issuer.publicKey),
      at,
      'the certificate is not followed by the CA certificate that signed it',
      "Put the certificate of etcd's CA after it, in the same file.",
    ),
    ...diagnosticIf(
      lacking.length > 0,
      at,
      `the certificate does not name ${lacking.join(', ')}`,
      'Add them as subject alternative names (SANs).',
    ),
    ...diagnosticIf(
      usages && ![SERVER_AUTH, CLIENT_AUTH].every((usage) => usages.includes(usage)),
      at,
      'etcd uses its certificate as both a server and a client, but this certificate does not allow both',
      'Give it the extended key usages serverAuth and clientAuth.',
    ),
    ...diagnosticIf(
      key && !leaf.checkPrivateKey(createPrivateKey(key)),
      [...path, 'etcdCertificate', 'key'],
      'the private key does not match the certificate',
      'Check both paths.',
    ),
  ];
}
