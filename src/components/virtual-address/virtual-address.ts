import { httpsUrl } from '../../cluster/addresses.ts';
import type { HostState } from '../../cluster/observed.ts';
import { IPROUTE, osPackage } from '../../cluster/packages.ts';
import { CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { scriptPath, unitFile } from '../../render/unit-file.ts';
import { isLoadBalancer } from '../../schema/roles.ts';
import { digestOf } from '../../util/digest.ts';
import { LOAD_BALANCER_HEALTH_PORT, LOAD_BALANCER_UNIT } from '../load-balancer/load-balancer.ts';
import vipScript from './vip.sh?raw';

export const VIRTUAL_ADDRESS_UNIT = 'garboard-vip';
const SETTINGS = `${CONFIG}/keepalived.conf`;

export const virtualAddress: Component = {
  docs: { hosts: '`lb` hosts', job: 'keepalived, which holds [the virtual address](network.md#lb-hosts)' },
  runsOn: isLoadBalancer,
  files: renderVirtualAddress,
  unit: {
    name: VIRTUAL_ADDRESS_UNIT,
    rollout: 'serial',
    after: ['api', LOAD_BALANCER_UNIT],
    // Whichever host holds the address, the API must answer there.
    probe: ({ ip, api }) => ({ kind: 'http', url: `${httpsUrl(api.address ?? ip, api.port)}/readyz` }),
    // Its probe is answered by another program.
    restartsWhen: 'never',
  },
  needs: [{ package: osPackage('keepalived') }, { package: IPROUTE }, { selinuxBoolean: 'keepalived_connect_any' }],
};

export const apiRouterIdOf = ({ address = '', routerId }: ClusterSpec['api']): number =>
  routerId ?? 1 + (Number.parseInt(digestOf(address).slice(0, 4), 16) % 255);

const peerLine = (ip: string): string => `    ${ip}\n`;

/** Whether the keepalived of this host has loaded a list of peers that has the address. */
export const advertisesTo = ({ files, units }: HostState, ip: string): boolean =>
  units[VIRTUAL_ADDRESS_UNIT]?.startedWith !== undefined && files[SETTINGS]?.text?.includes(peerLine(ip)) === true;

function renderVirtualAddress({ api, loadBalancers }: ClusterSpec, host: HostSpec): Part {
  const { address = '' } = api;
  const peers = loadBalancers.filter((ip) => ip !== host.ip).map(peerLine);
  // Unicast, since many networks pass no multicast.
  const unicast = peers.length > 0 ? `  unicast_src_ip ${host.ip}\n  unicast_peer {\n${peers.join('')}  }\n` : '';
  const script = textFile(scriptPath(VIRTUAL_ADDRESS_UNIT), vipScript, 0o755);
  // keepalived drops a check that would run as root if any folder on its path is not root's alone, and goes on without it.
  const config = textFile(
    SETTINGS,
    `${NOTICE}global_defs {
  vrrp_version 3
  enable_script_security
  script_user haproxy
  vrrp_garp_master_refresh 5
}

# A host whose balancer is down, or reaches no API server, gives the address up.
vrrp_script balancer {
  script "/usr/bin/curl -q --silent --fail --noproxy 127.0.0.1 --output /dev/null http://127.0.0.1:${LOAD_BALANCER_HEALTH_PORT}/ready"
  interval 1
  timeout 3
  fall 2
  rise 1
}

vrrp_instance api {
  include /run/garboard-vip/interface.conf
  virtual_router_id ${apiRouterIdOf(api)}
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
  const unit = unitFile(VIRTUAL_ADDRESS_UNIT, {
    description: 'Virtual address of the Kubernetes API',
    command: ['/usr/sbin/keepalived', '--dont-fork', '--vrrp', `--use-file=${config.path}`, ...pidFiles],
    after: [LOAD_BALANCER_UNIT],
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
  return { inputs: [unit, script, config], reloads: [config.path] };
}
