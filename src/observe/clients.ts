import { type CertificateSpec, type ClusterKeys, fingerprintsOf, verifyingBundle } from '../cluster/keys.ts';
import { API_USER } from '../cluster/users.ts';
import { etcdClient } from '../etcd/client.ts';
import type { HostTarget } from '../host/host.ts';
import { kubeClient } from '../kube/client.ts';
import { type Credential, pki } from '../pki/pki.ts';
import type { Site } from '../schema/site.ts';
import { openTunnel, type Tunnel, type TunnelOptions } from '../ssh/tunnel.ts';
import { remembered } from '../util/memo.ts';
import { DAY_MS } from '../util/time.ts';
import type { World } from './world.ts';

// garboard issues itself short-lived credentials, so it gets in even when every certificate on the hosts has expired.
const ETCD_USER: CertificateSpec = { authority: 'etcd', commonName: 'garboard', usages: ['client'] };
/** A health probe gets a fraction of a request's time, because every look at a hung unit waits for it. */
export const probeSecondsOf = ({ timeouts }: Site): number => Math.ceil(timeouts.request / 6);

export const keyOf = ({ name, ssh, via }: HostTarget): string => `${name} ${ssh.address} ${via ? 'agent' : ssh.port}`;

/** Clients of etcd and the API. `route` says how to get to a port on a host. */
export function openClients(
  site: Site,
  signal: AbortSignal,
  route: (target: HostTarget, port: number) => ReturnType<TunnelOptions['route']>,
): Pick<World, 'etcd' | 'kube'> & { close: () => void } {
  const tunnels = new Map<string, Tunnel>();
  const credentials = new Map<string, Promise<Credential>>();
  const tunnel = (label: string, target: HostTarget, port: number, keys: ClusterKeys, user: CertificateSpec): Tunnel =>
    remembered(tunnels, `${keyOf(target)} ${port} ${fingerprintsOf(keys).all}`, () =>
      openTunnel({
        label: `${label} on ${target.name}`,
        route: () => route(target, port),
        async credentials() {
          const signer = keys.authorities[user.authority].cert;
          const { cert, key } = await remembered(credentials, signer, () => pki.issue(keys, user, DAY_MS));
          return { ca: verifyingBundle(keys, user.authority), cert, key };
        },
        ip: target.ip,
        requestSeconds: site.timeouts.request,
        signal,
      }),
    );
  return {
    etcd: (target, keys) =>
      etcdClient(tunnel('etcd', target, site.etcd.clientPort, keys, ETCD_USER), site.etcd.peerPort, site.timeouts.wait),
    kube: (target, keys) => kubeClient(tunnel('the API server', target, target.apiPort, keys, API_USER)),
    close() {
      for (const open of tunnels.values()) open.close();
    },
  };
}
