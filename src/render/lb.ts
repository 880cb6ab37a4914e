import { PORTS } from '../cluster/addresses.ts';
import { CONFIG } from '../cluster/paths.ts';
import { scriptPath } from '../cluster/units.ts';
import { digestOf } from '../util/digest.ts';
import { hostPort } from '../util/ip.ts';
import type { ClusterSpec, DesiredFile, HostSpec, Part } from './desired.ts';
import { keyPair, NOTICE, textFile } from './files.ts';
import { apiSections, haproxyPart, pairForHaproxy } from './haproxy.ts';
import vipScript from './scripts/vip.sh?raw';
import { unitFile } from './unit-file.ts';

/** `transparent` lets it listen on the address while another host holds that. */
const bindOf = ({ api }: ClusterSpec, port: number): string => `${hostPort(api.address ?? '', port)} transparent`;

export function renderBalancer(cluster: ClusterSpec): Part {
  const etcd = cluster.etcd.frontend ? etcdFrontend(cluster) : undefined;
  const sections = `frontend health
  mode http
  bind 127.0.0.1:${PORTS.lbHealth}
  monitor-uri /healthz
  http-request return status 200 if { nbsrv(api) gt 0 }

${apiSections(bindOf(cluster, cluster.api.port), cluster.apiServers, cluster.api.port)}${etcd?.text ?? ''}`;
  const description = 'Balancer at the virtual address';
  return haproxyPart('garboard-lb', { description, name: 'lb', maxconn: 9000, sections, reads: etcd?.files ?? [] });
}

/** TLS passes through, so a client still needs a certificate of its own. */
function etcdFrontend(cluster: ClusterSpec): { text: string; files: DesiredFile[] } {
  const { clientPort } = cluster.etcd;
  const [cert, key] = pairForHaproxy(
    keyPair(cluster, 'etcd/lb-client', {
      authority: 'etcd',
      commonName: 'garboard-lb',
      usages: ['client'],
    }),
  );
  const servers = cluster.etcdVoters.map(({ name, ip }) => `  server ${name} ${hostPort(ip, clientPort)}\n`);
  const text = `
listen etcd
  bind ${bindOf(cluster, clientPort)}
  option httpchk GET /health?exclude=NOSPACE
  http-check expect status 200
  default-server check check-ssl verify none crt ${cert.path} inter 2s rise 2 fall 3 on-marked-down shutdown-sessions
${servers.join('')}`;
  return { text, files: [cert, key] };
}

export function renderVirtualAddress({ api, balancers }: ClusterSpec, host: HostSpec): Part {
  const { address = '', routerId = 1 + (Number.parseInt(digestOf(address).slice(0, 4), 16) % 255) } = api;
  const peers = balancers.filter((ip) => ip !== host.ip).map((ip) => `    ${ip}\n`);
  // Unicast, since many networks pass no multicast.
  const unicast = peers.length > 0 ? `  unicast_src_ip ${host.ip}\n  unicast_peer {\n${peers.join('')}  }\n` : '';
  const script = textFile(scriptPath('garboard-vip'), vipScript, 0o755);
  const config = textFile(
    `${CONFIG}/keepalived.conf`,
    `${NOTICE}global_defs {
  vrrp_version 3
  enable_script_security
  script_user root
  vrrp_garp_master_refresh 5
}

# A host whose balancer is down, or reaches no API server, gives the address up.
vrrp_script balancer {
  script "/usr/bin/curl -q --silent --fail --noproxy 127.0.0.1 --output /dev/null http://127.0.0.1:${PORTS.lbHealth}/ready"
  interval 1
  timeout 3
  fall 2
  rise 1
}

vrrp_instance api {
  include /run/garboard-vip/interface.conf
  virtual_router_id ${routerId}
  # No host is preferred, so one that comes back moves nothing.
  state BACKUP
  nopreempt
  advert_int 0.5
${unicast}  virtual_ipaddress {
    ${address}
  }
  track_script {
    balancer
  }
}
`,
  );
  const pidFiles = ['--pid=/run/garboard-vip/keepalived.pid', '--vrrp_pid=/run/garboard-vip/vrrp.pid'];
  const unit = unitFile('garboard-vip', {
    description: 'Virtual address of the Kubernetes API',
    command: ['/usr/sbin/keepalived', '--dont-fork', '--vrrp', `--use-file=${config.path}`, ...pidFiles],
    after: ['garboard-lb'],
    service: [
      'RuntimeDirectory=garboard-vip',
      `ExecStartPre=/bin/bash ${script.path} prepare ${host.ip}`,
      `ExecStopPost=/bin/bash ${script.path} release ${address}`,
      'ExecReload=/bin/sh -c "kill -HUP $MAINPID"',
      // The main process stops the other, which then tells its peers to take over.
      'KillMode=mixed',
      'OOMScoreAdjust=-999',
    ],
  });
  return { unit: 'garboard-vip', inputs: [unit, script, config], reloads: [config.path] };
}
