import { PORTS } from '../cluster/addresses.ts';
import { CONFIG, STORAGE } from '../cluster/paths.ts';
import { scriptPath } from '../cluster/units.ts';
import { poolRoleOf } from '../schema/roles.ts';
import type { ClusterSpec, HostSpec, Part } from './desired.ts';
import { NOTICE, textFile } from './files.ts';
import mountsScript from './scripts/mounts.sh?raw';
import { unitFile } from './unit-file.ts';

/** Bricks and mounts are processes of their own, which go on serving through a restart of the unit. */
const SPARES_CHILDREN = 'KillMode=process';

export function renderGlusterd(_cluster: ClusterSpec, host: HostSpec): Part | undefined {
  if (!poolRoleOf(host)) return undefined;
  const options = {
    // Beside the data, so that the two are kept, and lost, together.
    'working-directory': `${STORAGE}/glusterd`,
    'transport-type': 'socket',
    'transport.socket.listen-port': PORTS.glusterd,
    'transport.socket.keepalive-time': 10,
    'transport.socket.keepalive-interval': 2,
    // Without it, a request to a host that has just died waits for a quarter of an hour.
    'transport.tcp-user-timeout': 20,
    'transport.socket.read-fail-log': 'off',
    'ping-timeout': 0,
    'event-threads': 1,
    'base-port': PORTS.firstBrick,
    'max-port': PORTS.lastBrick,
  };
  const lines = Object.entries(options).map(([name, value]) => `  option ${name} ${value}\n`);
  const config = textFile(
    `${CONFIG}/glusterd.vol`,
    `${NOTICE}volume management\n  type mgmt/glusterd\n${lines.join('')}end-volume\n`,
  );
  const unit = unitFile('garboard-glusterfs', {
    description: "Keeps this host's copies of the cluster's GlusterFS volumes",
    command: ['/usr/sbin/glusterd', '--no-daemon'],
    flags: { volfile: config.path },
    unit: [`RequiresMountsFor=${STORAGE}`],
    service: [
      `ExecStartPre=install -d -m 700 ${STORAGE}/glusterd ${STORAGE}/glusterfs`,
      SPARES_CHILDREN,
      'SuccessExitStatus=15',
    ],
  });
  return { unit: 'garboard-glusterfs', inputs: [unit, config] };
}

export function renderMounts(_cluster: ClusterSpec, { storage }: HostSpec): Part | undefined {
  if (!storage?.mounts) return undefined;
  const script = textFile(scriptPath('garboard-mounts'), mountsScript, 0o755);
  const list = textFile(
    `${CONFIG}/mounts`,
    storage.mounts.map(({ name, servers }) => `${name} ${servers.join(' ')}\n`).join(''),
  );
  const unit = unitFile('garboard-mounts', {
    description: "Keeps the cluster's GlusterFS volumes mounted",
    command: ['/bin/bash', script.path, 'keep'],
    // At shutdown, pods should stop while they still have their volumes.
    unit: ['Before=containerd.service kubelet.service'],
    // It reads the list on every pass.
    service: ['RuntimeDirectory=garboard-mounts', 'RuntimeDirectoryPreserve=yes', 'ExecReload=true', SPARES_CHILDREN],
  });
  return { unit: 'garboard-mounts', inputs: [unit, script, list], reloads: [list.path] };
}
