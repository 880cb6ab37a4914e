import { ipsOf } from '../cluster/addresses.ts';
import { labelsOf, layersOf } from '../cluster/node-layers.ts';
import { EMPTY_ENTRY, type ServedEntry } from '../cluster/served.ts';
import { joinsByScript } from '../schema/roles.ts';
import type { Site, SiteHost } from '../schema/site.ts';
import { familyOf, overlap, rangesOf } from '../util/ip.ts';
import type { OpenCluster } from './cluster.ts';
import { Rejection } from './rejection.ts';

/** What a caller says of the host that it wants a script for. */
export interface Applicant extends Pick<SiteHost, 'name' | 'ip' | 'externalIp' | 'domain'> {
  labels: Record<string, string>;
  staticLabels: Record<string, string>;
  kubectl: boolean;
}

type Known = Pick<OpenCluster, 'declared' | 'site' | 'record' | 'api'>;

/** As in Promenade. */
const DEFAULT_DOMAIN = 'local';

/** No script is issued for a name that would give its holder more than a new worker has. */
export function requireJoinable(cluster: Known, name: string): void {
  requireScriptWorker(cluster, name);
  if (hasJoined(cluster, name))
    throw new Rejection(
      'conflict',
      `${name} has joined already, and a script cannot replace it`,
      `If its agent can no longer connect, run garboard join-script ${name} with no other flag. If the machine was re-imaged, first run: kubectl delete node ${name}`,
    );
}

export const hasJoined = ({ api }: Known, name: string): boolean => Object.hasOwn(api.nodes, name);

export function requireScriptWorker({ site, record }: Known, name: string): void {
  const known = [...site.hosts, ...record.hosts].filter((host) => host.name === name);
  if (known.some((host) => host.roles.some((role) => role !== 'worker')))
    throw new Rejection('forbidden', `${name} has a role other than worker, and only workers can join by script`);
  if (known.some((host) => !joinsByScript(host)))
    throw new Rejection('conflict', `${name} is installed over SSH`, 'Only a host with join: script gets a script.');
  if (known.length > 0 && !site.hosts.some((host) => host.name === name))
    throw new Rejection('conflict', `${name} is being removed from the cluster`, 'Finish that with garboard apply.');
}

/** The entry under which the host may join. */
export function admit(known: Known, applicant: Applicant): ServedEntry {
  const { name, ip, externalIp, domain = DEFAULT_DOMAIN, labels, staticLabels, kubectl } = applicant;
  requireJoinable(known, name);
  const listed = known.declared.hosts.find((host) => host.name === name);
  if (listed) requireAgreement(known.declared, listed, applicant);
  else requireRoom(known, applicant);
  requireFreeLabels(known.declared, listed ?? {}, { ...labels, ...staticLabels });
  return {
    ...EMPTY_ENTRY,
    host: listed ? undefined : { ip, externalIp, domain },
    labels,
    staticLabels,
    kubectl: kubectl || undefined,
  };
}

function requireAgreement({ names }: Site, listed: SiteHost, applicant: Applicant): void {
  const own = { ...listed, domain: listed.domain ?? names.domain ?? DEFAULT_DOMAIN };
  for (const key of ['ip', 'externalIp', 'domain'] as const) {
    if (applicant[key] === undefined || applicant[key] === own[key]) continue;
    const message = `the ${key} of ${own.name} is ${own[key] ?? 'not set'} in the site file, and not ${applicant[key]}`;
    throw new Rejection('conflict', message, 'Correct the request, or change the site file and apply it.');
  }
}

/** Its kubelet gets a server's certificate for this name and address, so neither may be one that others trust. */
function requireRoom({ site, record }: Known, { name, ip, externalIp }: Applicant): void {
  const { api, network } = site;
  const refuse = (message: string, fix = 'Use another name or address.'): never => {
    throw new Rejection('conflict', message, fix);
  };
  const ofApi = ['localhost', 'kubernetes', api.address, ...api.extraNames];
  if (/[.]|^\d+$/.test(name))
    throw new Rejection(
      'invalid-request',
      `hostname: ${name} is not a single DNS label`,
      'Put the part after the first dot in the parameter domain.',
    );
  if (rangesOf(network.pods).length > 1) refuse('a dual-stack host needs a secondaryIp', 'List it in the site file.');
  if (site.hosts.some((host) => familyOf(host.ip) !== familyOf(ip))) refuse(`the hosts do not use IPv${familyOf(ip)}`);
  for (const each of [name, ip, externalIp])
    if (each && ofApi.includes(each)) refuse(`${each} is reserved for the API server`);
  for (const address of externalIp ? [ip, externalIp] : [ip]) {
    const holder = [...site.hosts, ...record.hosts].find(
      (host) => host.name !== name && [...ipsOf(host), host.externalIp].includes(address),
    );
    if (holder) refuse(`${holder.name} already has the address ${address}`);
    const range = [network.pods, network.services].find((each) => overlap(each, address));
    if (range) refuse(`${address} is in the cluster's own range ${range}`);
  }
}

export function requireFreeLabels(site: Site, host: Partial<SiteHost>, labels: Record<string, string>): void {
  const fromFile = labelsOf(layersOf(site, host)).all;
  for (const [key, value] of Object.entries(labels)) {
    if (!Object.hasOwn(fromFile, key) || fromFile[key] === value) continue;
    throw new Rejection('conflict', `the site file sets the label ${key}=${fromFile[key]}`, 'Change it there.');
  }
}
