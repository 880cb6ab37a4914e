import { randomUUID } from 'node:crypto';
import { access, constants } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { HostState } from '../cluster/observed.ts';
import type { ClusterRecord, HostRecord } from '../cluster/record.ts';
import { Diagnostic } from '../errors/diagnostic.ts';
import { GarboardError, messageOf, usageError } from '../errors/error.ts';
import type { Host, HostReport } from '../host/host.ts';
import { withRealWorld } from '../observe/real-world.ts';
import type { World } from '../observe/world.ts';
import { ownAuthoritiesIn } from '../pki/origin.ts';
import { isCore } from '../schema/roles.ts';
import type { Site } from '../schema/site.ts';
import { siteSchema } from '../schema/site-schema.ts';
import { readDestination } from '../schema/ssh-schema.ts';
import { omissionsOf, siteFromRecord, siteOfRecord } from '../site/load/from-record.ts';
import type { LoadedSite } from '../site/load/load.ts';
import type { SshTarget } from '../ssh/target.ts';
import { quoted } from '../util/words.ts';
import { SUPPORTED_MINORS } from '../versions/minors.ts';
import type { ReadOptions } from './options.ts';

export interface FromHostOptions extends ReadOptions {
  /** An OpenSSH client configuration file. */
  sshConfig?: string;
}

/** The site that a control-plane or etcd host has in its record, for commands that write no file from it. */
export async function loadFromHost(host: string, options: FromHostOptions = {}): Promise<LoadedSite> {
  const { state, ssh } = await inspectAt(host, options);
  return { ...withoutSiteFile(), site: siteOfHost(state, ssh) };
}

/** The content of a site file for that record, with the login that worked, and a line for each thing that it lacks. */
export async function siteFileFromHost(
  host: string,
  options: FromHostOptions,
): Promise<{ document: object; omissions: string[] }> {
  const { state, keys, ssh } = await inspectAt(host, options);
  const { cluster } = fullRecordOf(state, ssh.address);
  const { address: _address, ...shared } = ssh;
  const { hosts, ...settings } = siteFromRecord(cluster) as { hosts: unknown };
  return {
    document: { ...settings, ...(Object.keys(shared).length > 0 && { ssh: shared }), hosts },
    omissions: omissionsOf(cluster, keys ? ownAuthoritiesIn(keys) : []),
  };
}

async function inspectAt(host: string, options: FromHostOptions): Promise<HostReport & { ssh: SshTarget }> {
  const ssh = await sshTargetOf(host, options);
  return { ...(await withRealWorld(withoutSiteFile(), options, (world) => hostAt(world, ssh).inspect())), ssh };
}

/** For reaching hosts before their site is known. Only its time limits are used. */
export const withoutSiteFile = (): LoadedSite => ({
  // State and lock files lie beside the site file, so a folder that does not exist has none.
  file: join('/nonexistent', `garboard-${randomUUID()}`, 'site.yaml'),
  isFromRecord: true,
  site: siteSchema.parse({
    apiVersion: 'garboard/v1',
    kind: 'Site',
    name: 'unknown',
    versions: { kubernetes: `${SUPPORTED_MINORS.at(-1)}.0` },
    hosts: [{ name: 'unknown', ip: '192.0.2.1', roles: ['control-plane', 'etcd'] }],
  }),
});

/** The host's own address is not known yet. The one given here only makes the probe of its API server fail at once. */
export const hostAt = (world: World, ssh: SshTarget): Host =>
  world.host({ name: ssh.address, ip: '127.0.0.1', apiPort: 0, ssh });

/** `taker` is the flag or command that was given the host. */
export async function sshTargetOf(host: string, { sshConfig }: FromHostOptions, taker?: string): Promise<SshTarget> {
  return { ...parseHost(host, taker), ...(sshConfig !== undefined && { configFile: await readable(sshConfig) }) };
}

export function parseHost(text: string, taker = '--from'): SshTarget {
  const target = readDestination(text);
  if (!(target instanceof Diagnostic)) return target;
  throw usageError(`${taker} ${quoted(text)}: ${target.message}`, target.fix);
}

function fullRecordOf(
  { record, unreadableRecord }: HostState,
  address: string,
): HostRecord & { cluster: ClusterRecord } {
  const refuse = (why: string, fix: string): GarboardError =>
    new GarboardError('no-record', `${address} ${why}`, { fix });
  const another = 'Use --from with a control-plane or etcd host of the cluster.';
  if (unreadableRecord?.kind === 'newer')
    throw refuse('has a record from a newer release of garboard', 'Upgrade garboard.');
  if (unreadableRecord)
    throw refuse(
      `has a record that cannot be read: ${unreadableRecord.reason}`,
      'Use --from with another control-plane or etcd host, or use the site file.',
    );
  if (!record) throw refuse('has no record of a cluster', another);
  if (!record.cluster)
    throw refuse(
      `is ${isCore(record.host) ? 'a host' : 'a worker'} of ${record.site}, and does not store the full cluster record`,
      another,
    );
  return { ...record, cluster: record.cluster };
}

/** The host that was asked is reached again in the way that worked, and the others with the same user and port. */
export function siteOfHost(state: HostState, { address, ...shared }: SshTarget): Site {
  const record = fullRecordOf(state, address);
  const site = siteOfRecord(record.cluster);
  return {
    ...site,
    name: record.site,
    ssh: { ...site.ssh, ...shared },
    hosts: site.hosts.map((host) => (host.name === record.host.name ? { ...host, ssh: { address, ...shared } } : host)),
  };
}

async function readable(path: string): Promise<string> {
  await access(path, constants.R_OK).catch((error: unknown) => {
    throw usageError(`cannot read the SSH configuration: ${messageOf(error)}`, 'Check the path after --ssh-config.');
  });
  return resolve(path);
}
