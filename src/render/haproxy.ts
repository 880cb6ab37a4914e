import { osPackage } from '../cluster/packages.ts';
import { CONFIG } from '../cluster/paths.ts';
import type { UnitName } from '../cluster/units.ts';
import { hostPort } from '../util/ip.ts';
import type { Need } from './component.ts';
import type { Backend, DesiredFile, Part } from './desired.ts';
import { NOTICE, textFile } from './files.ts';
import { unitFile } from './unit-file.ts';

const HAPROXY = '/usr/sbin/haproxy';

export const HAPROXY_NEEDS: Need[] = [
  { package: osPackage('haproxy') },
  // Under SELinux it may otherwise use only the ports of a web server. The first is RHEL's name for that, and the others Debian's.
  { selinuxBoolean: 'haproxy_connect_any' },
  { selinuxBoolean: 'haproxy_bind_all_tcp_ports' },
  { selinuxBoolean: 'haproxy_connect_all_tcp_ports' },
];

/** A server that is shutting down is no longer ready, and still serving. */
export const READY_PATHS = { ready: '/readyz', serving: '/readyz?exclude=shutdown' };

/** How a load balancer asks for a path: lines for a backend, and options for its servers. */
export interface ApiChecks {
  rules: (path: string) => string;
  options: string;
}

/** The check asks whether a server is well, and clients check who it is. So a new CA needs no reload, which cuts connections. */
const DIRECT_CHECKS: ApiChecks = {
  rules: (path) => `  option httpchk GET ${path}\n`,
  options: 'check-ssl verify none inter 2s',
};

/** `listening` are the first lines of the section. */
export function apiSections(listening: string[], backends: Backend[], port: number, checks = DIRECT_CHECKS): string {
  const check = `check ${checks.options} downinter 1s rise 1`;
  const detours = backends.map(({ name }) => `  use-server ${name} if one_is_leaving { srv_is_up(ready/${name}) }\n`);
  const servers = backends.map(({ name, ip }) => `  server ${name} ${hostPort(ip, port)}\n`);
  return `listen api
  ${listening.join('\n  ')}
  balance roundrobin
  # A server that is shutting down gets no new connection, and finishes with those that it has.
  tcp-request content set-var(txn.ready) nbsrv(ready)
  acl one_is_leaving nbsrv(api),sub(txn.ready) gt 0
${detours.join('')}${checks.rules(READY_PATHS.serving)}  # Clients keep one connection for good. Closing it is what moves them off a server that failed.
  default-server ${check} fastinter 1s fall 4 on-marked-down shutdown-sessions
${servers.join('')}
backend ready
${checks.rules(READY_PATHS.ready)}  default-server ${check} fall 1
${servers.join('')}`;
}

interface HaproxySpec {
  description: string;
  /** Of its configuration file. */
  name: string;
  maxconn: number;
  sections: string;
  reads: DesiredFile[];
}

export function haproxyPart(unit: UnitName, { description, name, maxconn, sections, reads }: HaproxySpec): Part {
  const config = textFile(
    `${CONFIG}/${name}.cfg`,
    `${NOTICE}global
  user haproxy
  group haproxy
  maxconn ${maxconn}
  nbthread 1
  # After a reload the old process checks no server, so it must not keep connections for long.
  hard-stop-after 30s

defaults
  mode tcp
  timeout connect 2s
  timeout check 3s
  timeout client 4h
  timeout server 4h
  retries 5
  option redispatch 1

${sections}`,
  );
  const service = unitFile(unit, {
    description,
    command: [HAPROXY, '-Ws', '-f', config.path],
    notifies: true,
    service: [
      `ExecReload=${HAPROXY} -c -q -f ${config.path}`,
      'ExecReload=/bin/sh -c "kill -USR2 $MAINPID"',
      'KillMode=mixed',
      'SuccessExitStatus=143',
      'OOMScoreAdjust=-999',
    ],
  });
  return { inputs: [service, config, ...reads], reloads: [config, ...reads].map(({ path }) => path) };
}
