import type { FileState } from '../../src/cluster/observed.ts';

/** What a program learns from a certificate, kubeconfig or key file. Keys are known by name, so it holds no secret. */
export interface KeyUse {
  /** The CA behind a leaf, or the key that signs or encrypts. */
  presents?: string;
  accepts?: string[];
  /** When the CA behind a leaf ends. */
  issuerExpires?: number;
  group?: string;
}

export interface File extends FileState, KeyUse {
  /** It is kubeadm's, and in no ledger. */
  foreign?: true;
}

export type Files = Record<string, File>;

const KEY_NAME = /(?:[\w-]+ CA|tokens) of [\w-]+/g;
const known = new Map<string, KeyUse>();

export function readKeyFile(text: string): KeyUse {
  const use = known.get(text) ?? parse(text);
  known.set(text, use);
  return use;
}

function parse(text: string): KeyUse {
  if (text.includes('kind: EncryptionConfiguration')) {
    const accepts = text.match(/(?<=name: )\S+|identity(?=:)/g) ?? [];
    return { presents: accepts[0], accepts };
  }
  if (text.includes('kind: Config')) {
    const field = (name: string) => parse(atob(new RegExp(`${name}-data: (\\S+)`).exec(text)?.[1] ?? ''));
    return { ...field('client-certificate'), accepts: field('certificate-authority').accepts };
  }
  const names = text.match(KEY_NAME) ?? [];
  const [issuerExpires, group] = [Number.parseFloat(text.split(' until ')[1]), / in <(.+?)> by /.exec(text)?.[1]];
  if (text.includes(' by ')) return { presents: names[0], issuerExpires, group };
  return text.includes(' for ') ? { presents: names[0] } : { accepts: names };
}
