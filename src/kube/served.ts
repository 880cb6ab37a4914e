import type { ObjectRef } from '../cluster/observed.ts';
import { SERVED, type ServedEntry, servedEntrySchema } from '../cluster/served.ts';
import { hostSchema } from '../schema/host-schema.ts';

/** Its text ends up in units and scripts, so one that the site file could not have said is passed over. */
export function servedEntryOf({ metadata, data }: ObjectRef & { data?: { entry?: string } }): [string, ServedEntry][] {
  const name = metadata.name.slice(SERVED.prefix.length);
  try {
    const entry = servedEntrySchema.parse(JSON.parse(data?.entry ?? ''));
    const host = { name, ip: '192.0.2.1', ...entry.host, labels: entry.labels, staticLabels: entry.staticLabels };
    const { ip, externalIp, domain, labels = {}, staticLabels = {} } = hostSchema.parse({ ...host, roles: ['worker'] });
    const checked = { ...entry, host: entry.host && { ip, externalIp, domain }, labels, staticLabels };
    return metadata.name.startsWith(SERVED.prefix) ? [[name, checked]] : [];
  } catch {
    return [];
  }
}
