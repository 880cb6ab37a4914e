import * as z from 'zod';
import type { Observed } from '../../cluster/observed.ts';
import type { Refusal } from '../../plan/core/step.ts';
import { unlessAllowed } from '../../plan/core/waivers.ts';
import type { StackFile } from '../../schema/stack-file.ts';
import type { Design } from '../template/design.ts';
import { OWNER_OUTPUT, STACK_FORMAT } from '../template/names.ts';
import type { Presence } from './presence.ts';
import type { Stack } from './stack.ts';

export interface StackContext {
  design: Design;
  stack?: Stack;
  stackFile?: StackFile;
  /** For messages. */
  stackFilePath: string;
  /** Where the login leads. */
  project: string;
  region?: string;
  allow: string[];
}

/** Heat replaces a failed resource at every update, until it is told that the resource is sound. */
export const CLEAR_FAILURE = 'Clear the failed state with "openstack stack resource mark unhealthy --reset".';

const ownerSchema = z.object({ format: z.number(), site: z.string() });

/** Whether the stack of this name, or the lack of one, is this site's. */
export function identityRefusals(context: StackContext, purpose: 'apply' | 'destroy'): Refusal[] {
  const { design, stack, stackFile, stackFilePath, project, region, allow } = context;
  if (stackFile && stackFile.stack.id !== stack?.id) {
    const { name, id, project: home } = stackFile.stack;
    const isSamePlace = name === design.stack && home === project && stackFile.cloud.region === region;
    if (purpose === 'destroy' && !stack && isSamePlace) return [];
    const found = stack
      ? `the stack ${design.stack} in the current project has the ID ${stack.id}`
      : `the current project has no stack ${design.stack}`;
    const check =
      name === design.stack
        ? `Check the credentials: they are for the project ${project}.`
        : `Set openstack.stack to ${name}.`;
    return [
      {
        code: 'other-stack',
        message: `the site's machines are in the stack ${name} (${id}) of the project ${home}, but ${found}`,
        fix: `${check} If that stack has been deleted, delete ${stackFilePath}.`,
      },
    ];
  }
  if (!stack) return [];
  const owner = ownerSchema.safeParse(stack.template.outputs[OWNER_OUTPUT]?.value).data;
  if (!owner) {
    const message = `the stack ${stack.name} was not created by garboard`;
    return [{ code: 'foreign-stack', message, fix: 'Set openstack.stack to another name.' }];
  }
  if (owner.format > STACK_FORMAT)
    return [
      {
        code: 'newer-stack',
        message: `the stack ${stack.name} is managed by a newer release of garboard`,
        fix: 'Upgrade garboard.',
      },
    ];
  if (purpose === 'apply' && stack.status.startsWith('DELETE_')) {
    const message = `the stack ${stack.name} is partly deleted`;
    return [{ code: 'stack-deleting', message, fix: 'First finish deleting it, with garboard openstack destroy.' }];
  }
  if (owner.site === design.site.name) return [];
  const message = `the stack ${stack.name} belongs to the site ${owner.site}`;
  return unlessAllowed('rename-site', allow, message, 'Check name and openstack.stack.');
}

/** For a machine that is to be lost, and that is no member which could be asked to leave. */
export function membershipRefusals(host: string, presence: Presence, observed: Observed, allow: string[]): Refusal[] {
  if (presence === 'foreign') {
    const message = `${host} has the record or the etcd data of another cluster`;
    return [{ code: 'host-in-use', message, fix: 'Remove it from that cluster first.' }];
  }
  if (presence !== 'unknown') return [];
  const why = observed.hosts[host]
    ? 'it has a cluster record'
    : `it is unreachable (${observed.unreachable[host]?.reason ?? 'its address is unknown'})`;
  const message = `${host} may still be in the cluster: ${why}, and no etcd cluster with quorum confirms that it was removed`;
  return unlessAllowed('abandon-hosts', allow, message, 'Check that garboard status can reach the hosts.');
}
