import { PORTS } from '../cluster/addresses.ts';
import type { CertificateSpec } from '../cluster/keys.ts';
import { PKI } from '../cluster/paths.ts';
import { scriptPath } from '../cluster/units.ts';
import { hostPort } from '../util/ip.ts';
import { AGENT_USER } from './access.ts';
import type { Backend, ClusterSpec, HostSpec, Part } from './desired.ts';
import { authorityCert, keyPair, textFile } from './files.ts';
import agentScript from './scripts/agent.sh?raw';
import jobsScript from './scripts/jobs.sh?raw';
import { environment, unitFile } from './unit-file.ts';

/** Without the extension, `.crt` or `.key`. */
export const AGENT_PAIR = `${PKI}/agent`;

/** The join service takes it only from the address in it. */
export const hostCredential = (user: string, { name, ip }: Backend): CertificateSpec => ({
  authority: 'cluster',
  commonName: user + name,
  usages: ['client'],
  names: [ip],
});

export const serveAddress = ({ ip }: Backend): string => hostPort(ip, PORTS.serve);

/** Takes the place of sshd: it calls the control-plane hosts, and runs what garboard sends through them. */
export function renderAgent(cluster: ClusterSpec, host: HostSpec): Part {
  const script = textFile(scriptPath('garboard-agent'), jobsScript + agentScript, 0o755);
  const ca = authorityCert(cluster, 'cluster');
  const [cert, key] = keyPair(cluster, 'agent', hostCredential(AGENT_USER, host));
  const unit = unitFile('garboard-agent', {
    description: "Runs garboard's commands on a host that has no SSH",
    command: ['/bin/sh', script.path, ...cluster.apiServers.map(serveAddress)],
    service: [
      'RuntimeDirectory=garboard-agent',
      // A command must outlive the agent, since it may be the one that restarts or removes it.
      'KillMode=process',
      ...environment({ NODE_IP: host.ip, CA_FILE: ca.path, CERT_FILE: cert.path, KEY_FILE: key.path }),
    ],
  });
  // It reads the certificates for each call.
  return { unit: 'garboard-agent', inputs: [unit, script], extras: [ca, cert, key] };
}
