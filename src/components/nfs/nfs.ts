import { osPackage } from '../../cluster/packages.ts';
import { CONFIG, STORAGE } from '../../cluster/paths.ts';
import { exportIdOf } from '../../cluster/storage.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { unitFile } from '../../render/unit-file.ts';
import { isNfs } from '../../schema/roles.ts';

const PORT = 2049;

export const nfs: Component = {
  docs: { hosts: 'the `nfs` host', job: 'NFS-Ganesha, which exports the [NFS volumes](storage.md)' },
  runsOn: isNfs,
  files: renderNfs,
  unit: { name: 'garboard-nfs', rollout: 'serial', probe: ({ ip }) => ({ kind: 'tcp', ip, port: PORT }) },
  ports: (_site, { ip }) => [
    { what: 'NFS', protocol: 'tcp', port: PORT, address: ip, clients: 'cluster', unauthenticated: 'storage' },
  ],
  needs: [
    { package: osPackage('ganesha.nfsd', 'nfs-ganesha'), forStorage: ['nfs'] },
    { package: osPackage('ganesha/libfsalvfs.so', 'nfs-ganesha-vfs'), forStorage: ['nfs'] },
  ],
};

const block = (name: string, lines: string[]): string[] => [`${name} {`, ...lines.map((line) => `  ${line}`), '}'];

function renderNfs(_cluster: ClusterSpec, { ip, inContainer, storage }: HostSpec): Part | undefined {
  if (!storage?.nfs) return undefined;
  const { exports, clients } = storage.nfs;
  const lines = [
    ...block('NFS_CORE_PARAM', [
      // Version 4 alone needs one port, and no rpcbind.
      'Protocols = 4;',
      `Bind_addr = ${ip};`,
      `NFS_Port = ${PORT};`,
      'Enable_UDP = false;',
      'Enable_NLM = false;',
      'Enable_RQUOTA = false;',
      ...(inContainer ? ['Allow_Set_Io_Flusher_Fail = true;'] : []),
    ]),
    // Pods' users exist on no host.
    ...block('NFSv4', ['Only_Numeric_Owners = true;', 'Minor_Versions = 0, 1, 2;']),
    ...block('NFS_KRB5', ['Active_krb5 = false;']),
    ...exports.flatMap(({ name, rootSquash }) =>
      block('EXPORT', [
        `Export_Id = ${exportIdOf(name)};`,
        `Path = "${STORAGE}/nfs/${name}";`,
        `Pseudo = "/${name}";`,
        'Access_Type = None;',
        `Squash = ${rootSquash ? 'Root_Squash' : 'No_Root_Squash'};`,
        'Anonymous_Uid = 65534;',
        'Anonymous_Gid = 65534;',
        'SecType = sys;',
        'PrivilegedPort = true;',
        ...block('FSAL', ['Name = VFS;']),
        ...block('CLIENT', [`Clients = ${clients.join(', ')};`, 'Protocols = 4;', 'Access_Type = RW;']),
      ]),
    ),
  ];
  const config = textFile(`${CONFIG}/ganesha.conf`, `${NOTICE}${lines.join('\n')}\n`);
  const unit = unitFile('garboard-nfs', {
    // A reload binds no other address, so the unit itself must change with it.
    description: `Exports the cluster's NFS volumes at ${ip}`,
    command: [
      '/usr/bin/ganesha.nfsd',
      '-F',
      '-L',
      'SYSLOG',
      '-N',
      'NIV_EVENT',
      '-f',
      config.path,
      '-p',
      '/run/garboard-nfs/pid',
    ],
    unit: [`RequiresMountsFor=${STORAGE}`],
    service: ['RuntimeDirectory=garboard-nfs', 'ExecReload=/bin/sh -c "kill -HUP $MAINPID"'],
  });
  return { inputs: [unit, config], reloads: [config.path] };
}
