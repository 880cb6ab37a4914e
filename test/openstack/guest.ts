import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { ensurePrograms } from '../../src/system/apt.ts';
import { exec } from '../../src/system/exec.ts';
import { writeAtomically } from '../../src/system/files.ts';
import { ensureGuestSystem, makeRootDisk, qemuMachine } from '../vm/qemu.ts';
import { type Api, inCloud } from './cloud.ts';

export const SSH_PORT = 2222;
const HEAT_PORT = 8004;

// The config drive alone, so that it asks no metadata address.
const CLOUD_INIT = {
  datasource_list: ['ConfigDrive'],
  network: { config: 'disabled' },
  growpart: { mode: 'off' },
  apt: { preserve_sources_list: true },
};

export async function ensureCloudImage() {
  await ensurePrograms({ genisoimage: 'genisoimage' }, console.error);
  return ensureGuestSystem(['cloud-init', 'e2fsprogs']);
}

/** Does for a server what Nova's stub driver does not: it boots a machine with the user data, key, address and volumes that the cloud holds. */
export async function bootGuest(system: string, folder: string, server, api: Api) {
  const [
    {
      fixed_ips: [{ ip_address: ip, subnet_id }],
    },
  ] = (await api('network', `/v2.0/ports?device_id=${server.id}`)).ports;
  const { cidr, gateway_ip: gateway } = (await api('network', `/v2.0/subnets/${subnet_id}`)).subnet;
  const { keypair } = await api('compute', `/os-keypairs/${server.key_name}`);
  const [drive, driveFiles] = [join(folder, 'config-drive.iso'), join(folder, 'config-drive')];
  const metadata = { uuid: server.id, hostname: server.name, public_keys: { [server.key_name]: keypair.public_key } };
  await writeAtomically(join(driveFiles, 'openstack/latest/meta_data.json'), JSON.stringify(metadata));
  await writeAtomically(
    join(driveFiles, 'openstack/latest/user_data'),
    Buffer.from(server['OS-EXT-SRV-ATTR:user_data'], 'base64').toString(),
  );
  await exec('genisoimage', ['-quiet', '-volid', 'config-2', '-joliet', '-rock', '-output', drive, driveFiles]);

  const volumes = server['os-extended-volumes:volumes_attached'].flatMap(({ id }, index) => {
    const file = join(folder, `${id}.img`);
    writeFileSync(file, '');
    truncateSync(file, 2 ** 30);
    return [
      '-drive',
      `file=${file},format=raw,if=none,id=volume${index}`,
      '-device',
      `virtio-blk-pci,drive=volume${index},serial=${id.slice(0, 20)}`,
    ];
  });
  await makeRootDisk(folder, {
    layers: [system],
    network: `Address=${ip}/${cidr.split('/')[1]}\nGateway=${gateway}`,
    prepare: (root) => prepareImage(root, gateway),
  });
  const spare = gateway.replace(/\d+$/, ip.endsWith('.2') ? '3' : '2');
  const nic = `user,net=${cidr},host=${gateway},dns=${spare},hostfwd=tcp:127.0.0.1:${SSH_PORT}-${ip}:22`;
  const moreFlags = ['-drive', `file=${drive},format=raw,if=virtio,readonly=on`, ...volumes];
  const machine = qemuMachine({ system, folder, within: ['bash', ...inCloud()], nic, moreFlags });
  machine.powerOn();
  return machine;
}

/** The cloud's catalog names loopback. In the guest that port leads to the gateway, which is the cloud's loopback. */
async function prepareImage(root: string, gateway: string) {
  const files = {
    'etc/cloud/cloud.cfg.d/99-lab.cfg': stringify(CLOUD_INIT, { version: '1.1' }),
    'etc/resolv.conf': '',
    'etc/machine-id': '',
    'etc/systemd/system/heat.socket': `[Socket]\nListenStream=127.0.0.1:${HEAT_PORT}\n[Install]\nWantedBy=sockets.target\n`,
    'etc/systemd/system/heat.service': `[Service]\nExecStart=/usr/lib/systemd/systemd-socket-proxyd ${gateway}:${HEAT_PORT}\n`,
  };
  for (const [path, text] of Object.entries(files)) await writeAtomically(join(root, path), text);
  await exec('systemctl', ['--root', root, 'enable', 'heat.socket']);
}
