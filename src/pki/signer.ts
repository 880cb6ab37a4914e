import { createPrivateKey, type KeyObject, webcrypto } from 'node:crypto';

interface Algorithm {
  name: string;
  hash: string;
  namedCurve?: string;
}

const MIN_RSA_BITS = 2048;
const CURVES: Record<string, Algorithm> = {
  prime256v1: { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' },
  secp384r1: { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-384' },
  secp521r1: { name: 'ECDSA', namedCurve: 'P-521', hash: 'SHA-512' },
};

export const SUPPORTED_KEYS = `RSA of at least ${MIN_RSA_BITS} bits, or ECDSA on P-256, P-384 or P-521`;

export const pemOf = (key: KeyObject): string => key.export({ type: 'pkcs8', format: 'pem' }).toString();

/** Undefined for a key that garboard does not sign with. */
export function algorithmOf({
  asymmetricKeyType: type,
  asymmetricKeyDetails: details,
}: KeyObject): Algorithm | undefined {
  if (type === 'ec') return CURVES[details?.namedCurve ?? ''];
  const isStrongRsa = type === 'rsa' && (details?.modulusLength ?? 0) >= MIN_RSA_BITS;
  return isStrongRsa ? { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' } : undefined;
}

export async function signerOf(pem: string): Promise<{ signingKey: webcrypto.CryptoKey; signingAlgorithm: Algorithm }> {
  const key = createPrivateKey(pem);
  const algorithm = algorithmOf(key);
  if (!algorithm) throw new Error(`a CA was accepted with a key that is not ${SUPPORTED_KEYS}`);
  const der = key.export({ type: 'pkcs8', format: 'der' });
  return {
    signingKey: await webcrypto.subtle.importKey('pkcs8', der, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
  };
}
