import { osPackage } from '../../cluster/packages.ts';
import { CONFIG, STORAGE } from '../../cluster/paths.ts';
import type { Component, Need } from '../../render/component.ts';
import type { Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { unitFile } from '../../render/unit-file.ts';
import { POOL_ROLES, poolRoleOf } from '../../schema/roles.ts';

export const GLUSTERFS_UNIT = 'garboard-glusterfs';
const PORT = 24007;
const BRICK_PORTS = { port: 49152, lastPort: 49251 };

export const GLUSTERFS_CLIENT: Need = {
  package: osPackage('glusterfs', 'glusterfs-client', 'glusterfs-fuse'),
  forStorage: POOL_ROLES,
};

/** Bash. Its bricks outlive an ordinary stop, and 5 means that there is no such unit. */
const KILL_GLUSTERFS = `systemctl kill ${GLUSTERFS_UNIT}.service 2> /dev/null || true
systemctl stop ${GLUSTERFS_UNIT}.service 2> /dev/null || (($? == 5))`;

export const glusterfs: Component = {
  docs: {
    hosts: 'GlusterFS hosts',
    job: 'glusterd, for the [GlusterFS volumes](storage.md). Bricks go on serving when it stops',
  },
  runsOn: (host) => poolRoleOf(host) !== undefined,
  files: renderGlusterd,
  unit: {
    name: GLUSTERFS_UNIT,
    rollout: 'serial',
    probe: ({ ip }) => ({ kind: 'tcp', ip, port: PORT }),
    teardown: { beforeStop: KILL_GLUSTERFS },
  },
  ports: () => [
    { what: 'GlusterFS', protocol: 'tcp', port: PORT, clients: 'cluster', unauthenticated: 'storage' },
    { what: "GlusterFS's bricks", protocol: 'tcp', ...BRICK_PORTS, clients: 'cluster', unauthenticated: 'storage' },
  ],
  needs: [GLUSTERFS_CLIENT, { package: osPackage('glusterd', 'glusterfs-server'), forStorage: POOL_ROLES }],
};

/** Bricks and mounts are processes of their own, which go on serving through a restart of the unit. */
export const SPARES_CHILDREN = 'KillMode=process';

function renderGlusterd(): Part {
  const options = {
    // Beside the data, so that the two are kept, and lost, together.
    'working-directory': `${STORAGE}/glusterd`,
    'transport-type': 'socket',
    'transport.socket.listen-port': PORT,
    'transport.socket.keepalive-time': 10,
    'transport.socket.keepalive-interval': 2,
    // Without it, a request to a host that has just died waits for a quarter of an hour.
    'transport.tcp-user-timeout': 20,
    'transport.socket.read-fail-log': 'off',
    'ping-timeout': 0,
    'event-threads': 1,
    'base-port': BRICK_PORTS.port,
    'max-port': BRICK_PORTS.lastPort,
  };
  const lines = Object.entries(options).map(([name, value]) => `  option ${name} ${value}\n`);
  const config = textFile(
    `${CONFIG}/glusterd.vol`,
    `${NOTICE}volume management\n  type mgmt/glusterd\n${lines.join('')}end-volume\n`,
  );
  const unit = unitFile(GLUSTERFS_UNIT, {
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
  return { inputs: [unit, config] };
}
