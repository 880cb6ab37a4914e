import type { Source } from '../source.ts';
import { deliverCoreDns, deliverKubernetes } from './conda.ts';
import { deliverDebian } from './debian.ts';

export const packagesSource: Source = ({ component, version, arch }) => {
  const name = `${component} ${version} ${arch}`;
  if (component === 'kubernetes') return { name, deliver: (workspace) => deliverKubernetes(version, arch, workspace) };
  if (component === 'coredns') return { name, deliver: (workspace) => deliverCoreDns(version, arch, workspace) };
  // Reading Debian's index takes longer than the downloads, so all its packages come at once.
  return { name: `Debian packages ${arch}`, deliver: (workspace) => deliverDebian(arch, workspace) };
};
