import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { GarboardError, messageOf } from '../errors/error.ts';
import { MEBIBYTE } from '../util/bytes.ts';

const MAX_BYTES = MEBIBYTE;
const BLOCK = /-----BEGIN ([A-Z\d ]+)-----(.*?)-----END \1-----/gs;
const KEY_FORMATS: Record<string, 'pkcs1' | 'sec1' | 'pkcs8'> = {
  'RSA PRIVATE KEY': 'pkcs1',
  'EC PRIVATE KEY': 'sec1',
  'PRIVATE KEY': 'pkcs8',
};

export function invalidCa(message: string, fix: string): GarboardError {
  return new GarboardError('invalid-ca', message, { fix });
}

/** At least one. Whatever else the file holds, such as a key or openssl's commentary, is passed over. */
export async function readCertificates(path: string): Promise<X509Certificate[]> {
  const fix = 'Give a PEM file. To convert a DER file: openssl x509 -inform der -in FILE -out FILE.pem';
  const blocks = (await readBlocks(path)).filter(({ label }) => label === 'CERTIFICATE');
  if (blocks.length === 0) throw invalidCa(`${path} contains no certificate`, fix);
  try {
    return blocks.map(({ body }) => new X509Certificate(Buffer.from(body, 'base64')));
  } catch {
    throw invalidCa(`a certificate in ${path} is damaged`, 'Copy the file again.');
  }
}

/** No error repeats what the file holds. */
export async function readPrivateKey(path: string): Promise<KeyObject> {
  const [block, another] = (await readBlocks(path)).filter(({ label }) => label.endsWith('PRIVATE KEY'));
  if (another) throw invalidCa(`${path} contains several private keys`, "Leave only the CA's key in the file.");
  if (block?.label === 'ENCRYPTED PRIVATE KEY' || block?.body.includes('Proc-Type:'))
    throw invalidCa(
      `the key in ${path} has a passphrase`,
      'The controller manager needs a key with no passphrase. To remove it: openssl pkey -in FILE -out PLAIN-FILE',
    );
  const type = block && KEY_FORMATS[block.label];
  if (!type)
    throw invalidCa(`${path} contains no private key`, 'Give a PEM file with a key in PKCS#1, SEC1 or PKCS#8.');
  try {
    return createPrivateKey({ key: Buffer.from(block.body, 'base64'), format: 'der', type });
  } catch {
    throw invalidCa(`the key in ${path} is damaged`, 'Copy the file again.');
  }
}

async function readBlocks(path: string): Promise<{ label: string; body: string }[]> {
  // A pipe or a device has no size to ask for, so the read itself stops.
  const bytes = await buffer(createReadStream(path, { end: MAX_BYTES })).catch((error: unknown) => {
    throw invalidCa(`cannot read ${path}: ${messageOf(error)}`, 'Check the paths under pki in the site file.');
  });
  if (bytes.length > MAX_BYTES)
    throw invalidCa(`${path} is too large for a certificate or key`, 'Check the paths under pki in the site file.');
  const text = new TextDecoder().decode(bytes);
  return [...text.matchAll(BLOCK)].map(([, label = '', body = '']) => ({ label, body }));
}
