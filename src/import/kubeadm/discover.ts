import * as z from 'zod';
import { KUBE_SYSTEM } from '../../cluster/adoption.ts';
import { Diagnostic } from '../../errors/diagnostic.ts';
import { GarboardError, messageOf } from '../../errors/error.ts';
import type { Host } from '../../host/host.ts';
import type { Reading } from '../../observe/foreign.ts';
import { hostAt } from '../../operations/from-host.ts';
import type { World } from '../../observe/world.ts';
import { hostsOfUrls } from '../../plan/adoption/sameness.ts';
import type { SshTarget } from '../../ssh/target.ts';
import { isIp } from '../../util/ip.ts';
import { jsonOf } from '../../util/json.ts';
import { compact, unique } from '../../util/lists.ts';

const metadata = z.object({ name: z.string(), labels: z.record(z.string(), z.string()).default({}) });
const node = z.object({
  metadata,
  spec: z.object({ taints: z.array(z.object({ key: z.string(), effect: z.string() })).default([]) }),
  status: z.object({ addresses: z.array(z.object({ type: z.string(), address: z.string() })).default([]) }),
});
const configMap = z.object({ metadata, data: z.record(z.string(), z.string()).default({}) });
const service = z.object({
  metadata,
  spec: z.object({ clusterIP: z.string().optional(), ports: z.array(z.unknown()).default([]) }),
});
const pod = z.object({
  containers: z.array(z.object({ image: z.string() })),
  volumes: z.array(z.unknown()).default([]),
});
const workload = z.object({
  metadata,
  spec: z.object({ replicas: z.number().optional(), template: z.object({ spec: pod }) }),
  status: z.object({ desiredNumberScheduled: z.number().optional() }).optional(),
});

export type ApiNode = z.infer<typeof node>;

export interface FoundHost {
  name: string;
  ip: string;
  /** Where SSH got through. */
  address: string;
  node?: ApiNode;
  /** Absent if it is unreachable. */
  reading?: Reading;
}

/** `hosts` aside, these are the objects of `kube-system`. */
export interface FoundCluster {
  hosts: FoundHost[];
  unreachable: Diagnostic[];
  configMaps: z.infer<typeof configMap>[];
  services: z.infer<typeof service>[];
  deployments: z.infer<typeof workload>[];
  daemonSets: z.infer<typeof workload>[];
}

export const addressesOf = ({ status }: ApiNode, type: string): string[] =>
  status.addresses.flatMap((each) => (each.type === type ? each.address : []));

/** Reads the API through one control-plane host, and then every Node and etcd member over SSH. */
export async function discover(world: World, first: SshTarget): Promise<FoundCluster> {
  const entry = hostAt(world, first);
  const [{ state }, { installation }] = await Promise.all([entry.inspect(), entry.readInstallation()]);
  const api = installation.programs['kube-apiserver'];
  if (state.record || !api) {
    const why = state.record
      ? `belongs to garboard's cluster ${state.record.site} already`
      : "does not run an API server of kubeadm's";
    const fix = state.record
      ? 'Use its site file, or garboard status --from HOST.'
      : 'Name a control-plane host of the cluster.';
    throw new GarboardError('cannot-adopt', `${first.address} ${why}`, { fix });
  }
  const inSystem = (group: string, kind: string): string => `${group}/namespaces/${KUBE_SYSTEM}/${kind}`;
  const [nodes, configMaps, services, deployments, daemonSets] = await Promise.all([
    list(entry, '/api/v1/nodes', node),
    list(entry, inSystem('/api/v1', 'configmaps'), configMap),
    list(entry, inSystem('/api/v1', 'services'), service),
    list(entry, inSystem('/apis/apps/v1', 'deployments'), workload),
    list(entry, inSystem('/apis/apps/v1', 'daemonsets'), workload),
  ]);

  const unreachable: Diagnostic[] = [];
  async function visit(name: string, ip: string, addresses: string[]): Promise<Omit<FoundHost, 'node'>> {
    const isFirst = state.facts.addresses.includes(ip);
    const failures: string[] = [];
    for (const address of isFirst ? [first.address] : unique(addresses)) {
      const host = hostAt(world, { ...first, address });
      try {
        // A name in the SSH configuration may stand for another machine.
        if (isFirst || !isIp(ip) || (await host.inspect()).state.facts.addresses.includes(ip))
          return { name, ip, address, reading: await host.readInstallation() };
        failures.push(`${address} is another machine`);
      } catch (error) {
        if (!(error instanceof GarboardError)) throw error;
        failures.push(`${address}: ${messageOf(error)}`);
      }
    }
    const fix = `Give ${name} or ${ip} an entry in the SSH configuration. If the host is gone, delete its Node or member.`;
    unreachable.push(new Diagnostic(`${name} is unreachable (${failures.join('; ')})`, fix));
    return { name, ip, address: ip };
  }

  const hosts: FoundHost[] = await Promise.all(
    nodes.map(async (each) => {
      const [{ name }, [ip = '']] = [each.metadata, addressesOf(each, 'InternalIP')];
      const addresses = compact([ip, ...addressesOf(each, 'ExternalIP')]);
      // Whoever names one host has a way to the others by their names.
      return {
        ...(await visit(name, ip, isIp(first.address) ? [...addresses, name] : [name, ...addresses])),
        node: each,
      };
    }),
  );
  const endpoints = hostsOfUrls(api.flags['etcd-servers']);
  const external = endpoints.filter(
    (each) => !['127.0.0.1', '::1', 'localhost', ...hosts.flatMap(({ name, ip }) => [name, ip])].includes(each),
  );
  const members = await Promise.all(external.map((address) => visit(address, address, [address])));
  // A name may stand for a Node.
  const others = members.map(asMember).filter((member) => !hosts.some(({ ip }) => ip === member.ip));
  return { hosts: [...hosts, ...others], unreachable, configMaps, services, deployments, daemonSets };
}

/** A host that is no Node is known by its own name, and by the address of its member. */
function asMember(host: FoundHost): FoundHost {
  const { hostname = `etcd-${host.name.replace(/\W/g, '-')}`, programs } = host.reading?.installation ?? {};
  const [, ip = host.ip] =
    /\/\/\[?([^/]*?)]?:\d+/.exec(programs?.etcd?.flags['initial-advertise-peer-urls'] ?? '') ?? [];
  return { ...host, name: hostname.toLowerCase(), ip };
}

async function list<Item>(host: Host, path: string, item: z.ZodType<Item>): Promise<Item[]> {
  const text = await host.readFromApi(path).catch((error: unknown) => {
    if (!(error instanceof GarboardError) || error.code !== 'command-failed') throw error;
    throw new GarboardError('cannot-adopt', 'the cluster is unhealthy: its API did not answer kubectl on that host', {
      fix: 'Make kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes work there.',
      evidence: error.evidence,
    });
  });
  return z.object({ items: z.array(item) }).parse(jsonOf(text)).items;
}
