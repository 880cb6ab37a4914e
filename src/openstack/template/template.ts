import { GarboardError } from '../../errors/error.ts';
import { isControlPlane } from '../../schema/roles.ts';
import type { Design } from './design.ts';
import { attribute, type Template } from './hot.ts';
import { loadBalancerOf } from './load-balancers.ts';
import { addressesOf, type Machine, machineResources, portOf } from './machine.ts';
import { hostOutput, OWNER_OUTPUT, STACK_FORMAT } from './names.ts';
import { securityResources } from './security.ts';

/** Heat's defaults. */
const LIMITS = { bytes: 524_288, resources: 1000 };

export function templateOf(design: Design, machines: Machine[]): Template {
  const { site, network, openstack } = design;
  const [api, etcd] = [loadBalancerOf(design, 'api'), loadBalancerOf(design, 'etcd')];
  const first = machines.find(({ host }) => isControlPlane(host));
  const port = machines[0] && portOf(machines[0]);
  // As in Magnum: the load balancer's addresses, else those of the first control-plane host.
  const entry = openstack.apiBalancer ? api?.addresses : first && addressesOf(first);
  const output = (description: string, value: unknown): object | undefined =>
    value ? { description, value } : undefined;
  const template = {
    heat_template_version: '2018-08-31',
    description: `The machines of the garboard site ${site.name}`,
    resources: Object.assign(
      {},
      network.resources,
      port && securityResources(design, attribute(port, 'subnets', 0, 'cidr')),
      api?.resources,
      etcd?.resources,
      ...machines.map((machine) => machineResources(design, machine)),
    ) as unknown,
    outputs: {
      [OWNER_OUTPUT]: output('Whose stack this is', { format: STACK_FORMAT, site: site.name }),
      api_address: output('Where clients reach the API', entry?.externalIp ?? entry?.ip),
      api_private_address: output('Where the API is reached from the subnet', entry?.ip),
      api_balancer: output("The addresses of the API's balancer", api?.addresses),
      etcd_balancer: output("The address of etcd's balancer", etcd?.addresses),
      subnet: output('The ID of the subnet', port && attribute(port, 'fixed_ips', 0, 'subnet_id')),
      ...Object.fromEntries(
        machines.map((machine) => [
          hostOutput(machine.host.name),
          output('A host', { ...addressesOf(machine), roles: machine.host.roles }),
        ]),
      ),
    },
  };
  // The way through JSON drops what is undefined, so the template equals what Heat gives back.
  const text = JSON.stringify(template);
  const result = JSON.parse(text) as Template;
  const resources = Object.keys(result.resources).length;
  if (text.length <= LIMITS.bytes && resources <= LIMITS.resources) return result;
  throw new GarboardError(
    'stack-too-large',
    `the template has ${text.length} bytes and ${resources} resources, but Heat allows at most ${LIMITS.bytes} bytes and ${LIMITS.resources} resources`,
    { fix: 'Use fewer, larger machines. The template also contains a copy of openstack.ca for each machine.' },
  );
}
