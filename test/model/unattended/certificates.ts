import type { CertificateSpec, ClusterKeys } from '../../../src/cluster/keys.ts';
import { CERTIFICATE_NAMES, CERTIFICATES } from '../../../src/cluster/upkeep/certificates.ts';
import type { Terms } from '../../../src/daemon/upkeep/renewal/protocol.ts';
import type { HeldCertificate, Renewed } from '../../../src/daemon/upkeep/renewal/renew.ts';
import type { Identity } from '../../../src/daemon/upkeep/renewal/trust.ts';
import { BACKDATE_MS } from '../../../src/pki/origin.ts';
import { type File, type Files, readKeyFile } from '../key-files.ts';
import { changeUnit, type Machine } from '../machine.ts';
import { accepts, PATHS } from '../tls.ts';

export interface Held extends HeldCertificate {
  file: File;
}

/** The units whose connections the model judges. Each takes up a renewed certificate with no restart. */
const READERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy'] as const;
const IDENTITY = CERTIFICATES.identity.path;

const known = new WeakMap<Files, Held[]>();

/** A history keeps one lifetime, so a certificate's start follows from its end. */
export function heldOn({ files }: Machine, lifetimeMs: number): Held[] {
  const held =
    known.get(files) ??
    CERTIFICATE_NAMES.flatMap((name) => {
      const file = files[CERTIFICATES[name].path];
      return file?.expires
        ? { name, file, expires: file.expires, starts: file.expires - lifetimeMs - BACKDATE_MS }
        : [];
    });
  known.set(files, held);
  return held;
}

export function identityOn({ files, label: name, ip }: Machine): Identity {
  const { group = '', expires = 0 } = files[IDENTITY] ?? {};
  return { name, ip, expires, serial: Number(group.split(':').at(-1)) };
}

/** The daemons go by each other's signatures, and not by dates. */
export const trustEachOther = (a: Machine, b: Machine): boolean =>
  accepts(a.files[PATHS.ca], b.files[IDENTITY], Number.NEGATIVE_INFINITY) &&
  accepts(b.files[PATHS.ca], a.files[IDENTITY], Number.NEGATIVE_INFINITY);

export function certificateText(keys: ClusterKeys, { authority, group }: CertificateSpec, terms: Terms): string {
  const { cert, expires: issuerExpires } = keys.authorities[authority];
  const presents = readKeyFile(cert).accepts?.[0];
  return JSON.stringify({ presents, issuerExpires, group, expires: terms.now + terms.lifetimeMs });
}

/** As `files.ts` and `commit.sh` do. */
export function install(machine: Machine, renewed: Renewed<Held>[]): void {
  const fresh: Files = {};
  for (const { former, cert } of renewed) {
    const { path } = CERTIFICATES[former.name];
    if (machine.files[path] !== former.file) throw new Error('a run has changed the files meanwhile');
    fresh[path] = { ...former.file, ...JSON.parse(cert) };
    const bundles = [PATHS.ca, PATHS.etcdCa, PATHS.frontProxyCa].map((each) => machine.files[each]);
    if (!bundles.some((bundle) => accepts(bundle, fresh[path], Number.NEGATIVE_INFINITY)))
      throw new Error(`the new certificate ${former.name} is not from a CA that this host trusts`);
  }
  const before = machine.files;
  machine.files = { ...before, ...fresh };
  for (const unit of READERS) {
    const process = machine.units[unit]?.process;
    if (!process) continue;
    const loaded = process.loaded === before ? machine.files : { ...process.loaded, ...fresh };
    changeUnit(machine, unit, { process: { ...process, loaded } });
  }
}
