import { holdsServiceAddresses, type KeepalivedFiles } from '../../cluster/daemon/load-balancer.ts';
import { IPROUTE, osPackage } from '../../cluster/packages.ts';
import { CONFIG } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import type { Part } from '../../render/desired.ts';
import { NOTICE, textFile } from '../../render/files.ts';
import { scriptPath, unitFile } from '../../render/unit-file.ts';
import vrrpScript from './vrrp.sh?raw';

export const VRRP_UNIT = 'garboard-vrrp';
export const HOLDERS = 'Nodes, with `loadBalancer`, or those of its `group`';
export const SPEAKER_FOLDER = 'garboard-speaker';
const SCRIPT = scriptPath(VRRP_UNIT);

/** In /run, so that a Node holds nothing after a reboot until it has asked the API. vrrp.sh knows them by heart. */
export const KEEPALIVED_FILES: KeepalivedFiles = {
  instances: `/run/${SPEAKER_FOLDER}/instances.conf`,
  addresses: `/run/${SPEAKER_FOLDER}/addresses`,
  pid: `/run/${VRRP_UNIT}/keepalived.pid`,
  vrrpPid: `/run/${VRRP_UNIT}/vrrp.pid`,
};

export const vrrp: Component = {
  docs: { hosts: HOLDERS, job: 'keepalived, which holds [the addresses of Services](load-balancer.md)' },
  runsOn: holdsServiceAddresses,
  files: renderVrrp,
  unit: {
    name: VRRP_UNIT,
    rollout: 'serial',
    probe: () => ({ kind: 'script', path: SCRIPT }),
    // It waits for nothing, and one that is stuck keeps addresses that another Node has taken over.
    restartsWhen: 'unhealthy',
    // A unit that is killed may lose its ExecStopPost too. The speaker has stopped by now.
    teardown: { afterStop: `[[ ! -e ${SCRIPT} ]] || bash ${SCRIPT} release\nrm -rf /run/${SPEAKER_FOLDER}` },
  },
  needs: [{ package: osPackage('keepalived') }, { package: IPROUTE }],
};

/** Nothing here depends on the site or on the daemon, so a change of either moves no address. */
function renderVrrp(): Part {
  const script = textFile(SCRIPT, vrrpScript, 0o755);
  const config = textFile(
    `${CONFIG}/keepalived-services.conf`,
    `${NOTICE}global_defs {
  vrrp_version 3
  vrrp_garp_master_refresh 5
  # Of two that hold an address, the one that gives way says so, and the other then corrects the neighbours' caches.
  vrrp_higher_prio_send_advert true
}

# With this block, the VRRP process runs while there is no instance too.
static_ipaddress {
}

include /run/${SPEAKER_FOLDER}/*.conf
`,
  );
  const { pid, vrrpPid } = KEEPALIVED_FILES;
  const flags = [
    '--dont-fork',
    '--vrrp',

    `--use-file=${config.path}`,
    `--pid=${pid}`,
    `--vrrp_pid=${vrrpPid}`,
  ];
  const unit = unitFile(VRRP_UNIT, {
    description: 'Holds the addresses of LoadBalancer Services',
    command: ['/usr/sbin/keepalived', ...flags],
    service: [
      `RuntimeDirectory=${VRRP_UNIT}`,
      `ExecStopPost=/bin/bash ${script.path} release`,
      // For the statistics that the probe asks for.
      'PrivateTmp=yes',
      // The main process stops the other, which then tells its peers to take over.
      'KillMode=mixed',
      'TimeoutStopSec=10',
      'OOMScoreAdjust=-999',
    ],
  });
  return { inputs: [unit, script, config] };
}
