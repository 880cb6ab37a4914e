import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import type { AuthorityName } from '../../../cluster/keys.ts';
import { STATE } from '../../../cluster/paths.ts';
import { CERTIFICATE_NAMES, CERTIFICATES, type CertificateName } from '../../../cluster/upkeep/certificates.ts';
import { type Call, scriptOf } from '../../../host/script.ts';
import { wrap } from '../../../ssh/input.ts';
import { digestOf } from '../../../util/digest.ts';
import { compact } from '../../../util/lists.ts';
import { tool } from '../../core/tool.ts';
import commit from './commit.sh?raw';
import type { HeldCertificate, Renewed } from './renew.ts';
import { isSignedBy, trustedBundle } from './trust.ts';

/** The fields of each line of the ledger, by path: path, kind, mode, recipe, stamp and expiry. */
type Ledger = Map<string, string[]>;

export interface HeldFile extends HeldCertificate {
  text: string;
  /** As it was before the file was read. */
  ledger: Ledger;
}

const LEDGER = `${STATE}/files`;
const AUTHORITIES: AuthorityName[] = ['cluster', 'etcd', 'frontProxy'];
const EMBEDDED = { cert: /(?<=client-certificate-data: )\S+/, key: /(?<=client-key-data: )\S+/ };

/** Changes whenever garboard writes a file here. */
export const ledgerStamp = (): Promise<number | undefined> =>
  stat(LEDGER).then(
    ({ mtimeMs }) => mtimeMs,
    () => undefined,
  );

/** Those that garboard issued. One that the operator brought has no expiry in the ledger, and a damaged one is drift. */
export async function readHeld(): Promise<HeldFile[]> {
  const lines = (await readFile(LEDGER, 'utf8')).split('\n').map((line) => line.split('\t'));
  const ledger: Ledger = new Map(lines.map((fields) => [fields[0] ?? '', fields]));
  return compact(await Promise.all(CERTIFICATE_NAMES.map((name) => readOne(name, ledger).catch(() => undefined))));
}

async function readOne(name: CertificateName, ledger: Ledger): Promise<HeldFile | undefined> {
  const { path, form } = CERTIFICATES[name];
  const listed = Number(ledger.get(path)?.[5]);
  if (!listed) return undefined;
  const text = await readFile(path, 'utf8');
  const { validFrom, validTo } = new X509Certificate(
    form === 'kubeconfig' ? atob(EMBEDDED.cert.exec(text)?.[0] ?? '') : text,
  );
  return { name, text, ledger, starts: Date.parse(validFrom), expires: Math.min(listed, Date.parse(validTo)) };
}

export async function writeRenewed(renewed: Renewed<HeldFile>[]): Promise<void> {
  if (renewed.length === 0) return;
  const calls = renewed.flatMap(stagingOf);
  await tool('bash', ['-s'], { input: wrap(scriptOf(commit, '', [...calls, ['commit_renewed']])) });
}

function stagingOf({ former: { name, text, ledger }, cert, key }: Renewed<HeldFile>): Call[] {
  const parsed = new X509Certificate(cert);
  // A signer that missed a rotation or a restore has other CAs than this host.
  if (!parsed.checkPrivateKey(createPrivateKey(key)) || !AUTHORITIES.some((each) => isTrusted(parsed, each)))
    throw new Error(`the new certificate ${name} is not from a CA that this host trusts`);
  const stage = (path: string, content: string, expires: number | '-'): Call => {
    const fields = ledger.get(path) ?? [];
    const line = [...fields.slice(0, 4), digestOf(content), expires].join('\t');
    return ['stage_renewed', content, path, fields[2] ?? '600', fields.join('\t'), line];
  };
  const [storage, expires] = [CERTIFICATES[name], Date.parse(parsed.validTo)];
  if (storage.form === 'pair') return [stage(storage.keyPath, key, '-'), stage(storage.path, cert, expires)];
  const embedded = text.replace(EMBEDDED.cert, btoa(cert)).replace(EMBEDDED.key, btoa(key));
  return [stage(storage.path, storage.form === 'pem' ? cert + key : embedded, expires)];
}

function isTrusted(certificate: X509Certificate, authority: AuthorityName): boolean {
  try {
    return isSignedBy(certificate, trustedBundle(authority));
  } catch {
    // A host has only the CAs that its roles need.
    return false;
  }
}
