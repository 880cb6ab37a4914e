import { quote } from 'shlex';
import type { Authority } from '../../cluster/keys.ts';
import type { Backend } from '../../render/desired.ts';
import { toYaml } from '../../render/files.ts';
import { isoTime } from '../../util/time.ts';
import { AGENT_PAIR, serveAddress } from './agent.ts';
import joinScript from './join.sh?raw';

export interface JoinSpec {
  site: string;
  host: Backend;
  /** In the order in which they are tried. */
  controlPlane: Backend[];
  ca: string;
  credential: Authority & { expires: number };
}

const SAVED_SCRIPT = '/run/garboard-join.sh';

const bodyOf = (script: string): string => script.replace(/^(#.*\n)+/, '');

/** A shell reads a whole group before it runs any of it, so a script that is cut short does nothing. */
export function renderJoinScript({ site, host, controlPlane, ca, credential }: JoinSpec): string {
  const addresses = controlPlane.map(serveAddress).join(' ');
  const { cert, key, expires } = credential;
  const values = {
    NODE_NAME: host.name,
    NODE_IP: host.ip,
    ADDRESSES: addresses,
    AGENT_PAIR,
    CA: ca,
    CERT: cert,
    KEY: key,
  };
  return `#!/bin/sh
# Joins ${host.name} to the cluster ${site}. Run it as root at ${host.ip}, before ${isoTime(expires)}.
{
${Object.entries(values)
  .map(([name, value]) => `${name}=${quote(value)}\n`)
  .join('')}${bodyOf(joinScript)}} < /dev/null
`;
}

export const renderCloudConfig = (script: string): string =>
  `#cloud-config\n${toYaml({
    write_files: [{ path: SAVED_SCRIPT, permissions: '0600', content: script }],
    runcmd: [['sh', '-c', `trap 'rm -f ${SAVED_SCRIPT}' EXIT; sh ${SAVED_SCRIPT}`]],
  })}`;
