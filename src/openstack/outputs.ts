import { GarboardError } from '../errors/error.ts';
import { type Addresses, addressesSchema, type StackFile } from '../schema/stack-file.ts';
import type { Heat } from './client/heat.ts';
import { machinesIn, type Stack } from './plan/stack.ts';
import { hostOutput } from './template/names.ts';

/** Undefined where Heat gives none, as it may during a change or after a failure. */
export const addressesIn = ({ outputs }: Stack, output: string): Addresses | undefined =>
  addressesSchema.safeParse(outputs[output]).data;

/** Of a stack that is complete. */
export function stackFileFrom(stack: Stack, { project, region, publicAuthUrl }: Heat['place']): StackFile {
  const required = (output: string): Addresses => {
    const addresses = addressesIn(stack, output);
    if (addresses) return addresses;
    throw new GarboardError(
      'stack-output',
      `the output ${output} of the stack ${stack.name} does not contain a valid address`,
      {
        fix: `Run the command again. If it fails again, check: openstack stack output show ${stack.name} ${output}`,
      },
    );
  };
  const optional = (output: string): Addresses | undefined =>
    output in stack.template.outputs ? required(output) : undefined;
  const { subnet } = stack.outputs;
  return {
    version: 1,
    stack: { name: stack.name, id: stack.id, project },
    cloud: { authUrl: publicAuthUrl, region, subnet: typeof subnet === 'string' ? subnet : undefined },
    api: optional('api_balancer'),
    etcd: optional('etcd_balancer'),
    hosts: Object.fromEntries(machinesIn(stack).map(({ host }) => [host, required(hostOutput(host))])),
  };
}
