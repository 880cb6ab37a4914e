import { join } from 'shlex';
import { labelsOf, layersOf } from '../cluster/node-layers.ts';
import { isNode } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';

export type HostVariables = Record<string, string | number | Record<string, string>>;

/** Ansible would evaluate Jinja in a path. */
const asText = (text: string): string => text.replace(/\{[{%#]/g, (mark) => `{{ '${mark}' }}`);

/** Ansible reaches the host as garboard does. No secret is among them. */
export function hostVariables(site: Site, host: SiteHost): HostVariables {
  const { address, user, port, identityFile, configFile, bastion } = { ...site.ssh, ...host.ssh };
  const options = [...(configFile ? ['-F', configFile] : []), ...(bastion ? ['-o', `ProxyJump=${bastion}`] : [])];
  const labels = isNode(host) ? labelsOf(layersOf(site, host)).all : {};
  return {
    ansible_host: address ?? host.externalIp ?? host.ip,
    ...(user && { ansible_user: user }),
    ...(port && { ansible_port: port }),
    ...(identityFile && { ansible_ssh_private_key_file: asText(identityFile) }),
    ...(options.length > 0 && { ansible_ssh_common_args: asText(join(options)) }),
    garboard_ip: host.ip,
    ...(Object.keys(labels).length > 0 && { garboard_labels: labels }),
  };
}
