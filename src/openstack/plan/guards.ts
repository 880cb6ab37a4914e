import * as z from 'zod';
import type { Observed } from '../../cluster/observed.ts';
import type { Refusal } from '../../plan/core/step.ts';
import { unlessAllowed } from '../../plan/core/waivers.ts';
import type { StackFile } from '../../schema/stack-file.ts';
import type { Design } from '../template/design.ts';
import { MARK, STACK_FORMAT } from '../template/names.ts';
import type { Presence } from './presence.ts';
import type { Stack } from './stack.ts';

export interface Survey {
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
export const CLEAR_FAILURE = 'Clear that with "openstack stack resource mark unhealthy --reset".';

const markSchema = z.object({ format: z.number(), site: z.string() });

/** Whether the stack of this name, or the lack of one, is this site's. */
export function identityRefusals(survey: Survey, purpose: 'apply' | 'destroy'): Refusal[] {
  const { design, stack, stackFile, stackFilePath, project, region, allow } = survey;
  if (stackFile && stackFile.stack.id !== stack?.id) {
    const { name, id, project: home } = stackFile.stack;
    const isSamePlace = name === design.stack && home === project && stackFile.cloud.region === region;
    if (purpose === 'destroy' && !stack && isSamePlace) return [];
    const found = stack ? `the stack ${design.stack} here is ${stack.id}` : `there is no stack ${design.stack} here`;
    const check =
      name === design.stack ? `Check the login: this is the project ${project}.` : `Set openstack.stack to ${name}.`;
    return [
      {
        code: 'other-stack',
        message: `the site's machines are in the stack ${name} (${id}) of the project ${home}, and ${found}`,
        fix: `${check} If that stack is gone for good, delete ${stackFilePath}.`,
      },
    ];
  }
  if (!stack) return [];
  const mark = markSchema.safeParse(stack.template.outputs[MARK]?.value).data;
  if (!mark) {
    const message = `the stack ${stack.name} was not made from a template of garboard's`;
    return [{ code: 'foreign-stack', message, fix: 'Give this site another openstack.stack.' }];
  }
  if (mark.format > STACK_FORMAT)
    return [
      { code: 'newer-stack', message: `a later release manages the stack ${stack.name}`, fix: 'Upgrade garboard.' },
    ];
  if (purpose === 'apply' && stack.status.startsWith('DELETE_')) {
    const message = `the stack ${stack.name} is partly deleted`;
    return [{ code: 'stack-deleting', message, fix: 'Finish that first, with garboard openstack destroy.' }];
  }
  if (mark.site === design.site.name) return [];
  const message = `the stack ${stack.name} belongs to the site ${mark.site}`;
  return unlessAllowed('rename-site', allow, message, 'Check name and openstack.stack.');
}

/** For a machine that is to be lost, and that is no member which could be asked to leave. */
export function doubtRefusals(host: string, presence: Presence, observed: Observed, allow: string[]): Refusal[] {
  if (presence === 'foreign') {
    const message = `${host} holds the record or the etcd data of another cluster`;
    return [{ code: 'host-in-use', message, fix: 'Remove it from that cluster first.' }];
  }
  if (presence !== 'unknown') return [];
  const why = observed.hosts[host]
    ? 'it has a record'
    : `it did not answer (${observed.unreachable[host]?.reason ?? 'its address is unknown'})`;
  const message = `${host} may be in the cluster: ${why}, and no etcd with a quorum says otherwise`;
  return unlessAllowed('abandon-hosts', allow, message, 'Check that garboard status reaches the hosts.');
}
