import { stringify } from 'yaml';
import type { TestLab } from './lab.ts';

// NoCloud alone, so that it asks no metadata address. The rest would touch what the lab has set up.
const SETTINGS = {
  datasource_list: ['NoCloud'],
  network: { config: 'disabled' },
  growpart: { mode: 'off' },
  resize_rootfs: false,
  preserve_hostname: true,
  ssh_deletekeys: false,
  ssh_genkeytypes: ['ed25519'],
  apt: { preserve_sources_list: true },
};

/** Installs cloud-init on a host, to run the user data at its next boot. */
export function seedCloudInit(lab: TestLab, host: string, userData: string) {
  const write = (path: string, text: string) =>
    `mkdir -p $(dirname ${path}); echo ${Buffer.from(text).toString('base64')} | base64 -d > ${path}`;
  return lab.ssh(
    host,
    `${write('/etc/cloud/cloud.cfg.d/99-lab.cfg', stringify(SETTINGS, { version: '1.1' }))}
    ${write('/var/lib/cloud/seed/nocloud/meta-data', `instance-id: ${host}\n`)}
    ${write('/var/lib/cloud/seed/nocloud/user-data', userData)}
    apt-get update < /dev/null
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends cloud-init < /dev/null
    sync`,
  );
}
