import { rm } from 'node:fs/promises';
import { join, parse } from 'node:path';
import * as z from 'zod';
import { GarboardError } from '../errors/error.ts';
import { readIfPresent, writeAtomically } from '../system/files.ts';
import { jsonText } from '../util/json.ts';
import { ipAddress } from './fields/address-fields.ts';
import { line } from './fields/setting-fields.ts';

export const addressesSchema = z.object({ ip: ipAddress, externalIp: ipAddress.optional() });

const stackFileSchema = z.object({
  version: z.literal(1),
  stack: z.object({ name: line, id: line, project: line }),
  /** What a cloud controller needs to know. */
  cloud: z.object({ authUrl: line, region: line.optional(), subnet: line.optional() }),
  api: addressesSchema.optional(),
  etcd: addressesSchema.optional(),
  /** Only machines that have reported ready. */
  hosts: z.record(z.string(), addressesSchema),
});

/** A copy of a Heat stack's outputs, so that no other command needs the cloud. It holds no secret. */
export type StackFile = z.output<typeof stackFileSchema>;
export type Addresses = z.output<typeof addressesSchema>;

export function stackFileOf(siteFile: string): string {
  const { dir, name } = parse(siteFile);
  return join(dir, `${name}.stack.json`);
}

export async function readStackFile(siteFile: string): Promise<StackFile | undefined> {
  const path = stackFileOf(siteFile);
  const text = await readIfPresent(path);
  try {
    // trim() drops a byte order mark too.
    return text === undefined ? undefined : stackFileSchema.parse(JSON.parse(text.trim()));
  } catch {
    throw new GarboardError('stack-file-unreadable', `${path} is damaged, or is from a later release of garboard`, {
      fix: 'Upgrade garboard, or delete the file: garboard openstack apply writes it again from the stack.',
    });
  }
}

export async function writeStackFile(siteFile: string, content: StackFile): Promise<void> {
  const path = stackFileOf(siteFile);
  const text = jsonText(content);
  // Heat may have taken long, and this throws if the file has become something else.
  await readStackFile(siteFile);
  if ((await readIfPresent(path)) !== text) await writeAtomically(path, text);
}

export async function removeStackFile(siteFile: string): Promise<void> {
  if (await readStackFile(siteFile)) await rm(stackFileOf(siteFile));
}
