import type { AgentSettings } from '../../cluster/daemon/agent-settings.ts';
import { PKI } from '../../cluster/paths.ts';
import type { Component } from '../../render/component.ts';
import { daemonProgram } from '../../render/daemon.ts';
import type { Backend, ClusterSpec, HostSpec, Part } from '../../render/desired.ts';
import { authorityCert, keyPair } from '../../render/files.ts';
import { unitFile } from '../../render/unit-file.ts';
import { joinsByScript } from '../../schema/roles.ts';
import { hostPort } from '../../util/ip.ts';
import { JOIN_SERVICE_PORT, JOIN_SERVICE_UNIT } from '../join-service/join-service.ts';

export const agent: Component = {
  docs: {
    hosts: 'hosts that joined by script',
    job: "[runs garboard's commands](joining.md#afterwards) in place of sshd. No other unit needs it",
  },
  runsOn: joinsByScript,
  files: renderAgent,
  unit: {
    name: 'garboard-agent',
    rollout: 'serial',
    // One that is told of a new control-plane host should find the service there.
    after: [{ onEveryHost: JOIN_SERVICE_UNIT }],
    probe: () => ({ kind: 'file', path: '/run/garboard-agent' }),
  },
};

/** Without the extension, `.crt` or `.key`. */
export const AGENT_PAIR = `${PKI}/agent`;

/** All that it needs to be let in. */
export const AGENT_CREDENTIALS = [`${PKI}/ca.crt`, `${AGENT_PAIR}.crt`, `${AGENT_PAIR}.key`];

export const serveAddress = ({ ip }: Backend): string => hostPort(ip, JOIN_SERVICE_PORT);

/** It calls the control-plane hosts, and runs what garboard sends through them. */
function renderAgent(cluster: ClusterSpec, host: HostSpec): Part {
  const ca = authorityCert(cluster, 'cluster');
  const [cert, key] = keyPair(cluster, host, 'agent');
  const services = cluster.apiServers.map(serveAddress);
  const settings: AgentSettings = { services, ip: host.ip, ca: ca.path, cert: cert.path, key: key.path };
  const { command, inputs } = daemonProgram(cluster, host, 'agent', settings);
  const unit = unitFile('garboard-agent', {
    description: "Runs garboard's commands on a host that has no SSH",
    command,
    service: [
      'RuntimeDirectory=garboard-agent',
      // A command must outlive the agent, since it may be the one that restarts or removes it.
      'KillMode=process',
    ],
  });
  // It reads the certificates for each call.
  return { inputs: [unit, ...inputs], extras: [ca, cert, key] };
}
