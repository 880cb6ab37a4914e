import { SERVED_SITE } from '../cluster/paths.ts';
import { OWN_FILES, osPackagesFile } from '../versions/software.ts';
import { servingNames } from './api-server.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { artifactFile, keyPair, secretFile } from './files.ts';
import { noProxy, unitFile } from './unit-file.ts';

export function renderServe(cluster: ClusterSpec, host: HostSpec): Part | undefined {
  if (!host.service) return undefined;
  const { release, site, systems } = host.service;
  const own = (file: string): DesiredFile =>
    artifactFile({ component: 'garboard', version: release, arch: host.arch, file }, file === OWN_FILES.node);
  const [node, program] = [own(OWN_FILES.node), own(OWN_FILES.program)];
  const [cert, key] = keyPair(cluster, 'serve', {
    authority: 'cluster',
    commonName: 'garboard-serve',
    usages: ['server'],
    names: servingNames(cluster, host),
  });
  const unit = unitFile('garboard-serve', {
    description: 'Join service, and the way to hosts that have no SSH',
    command: [node.path, program.path, host.name, host.ip, cert.path, key.path],
    service: [
      'RuntimeDirectory=garboard-serve',
      'RuntimeDirectoryMode=0700',
      'NoNewPrivileges=yes',
      // Whatever callers do to it, etcd and the API beside it keep their memory.
      'MemoryMax=1G',
    ],
  });
  return {
    unit: 'garboard-serve',
    inputs: [unit, node, program, cert, key],
    // It reads the site for each request, so a new host restarts nothing.
    extras: [secretFile(SERVED_SITE, site), noProxy('garboard-serve'), ...systems.map(osPackagesFile).map(own)],
  };
}
