import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { jsonOf } from '../../util/json.ts';
import { compact } from '../../util/lists.ts';
import { addressOf } from '../nftables/nft-text.ts';

/** containerd's CNI library keeps a file here for each network of each sandbox, until that is deleted. */
const CNI_CACHE = '/var/lib/cni/results';

export interface CniResult {
  interfaces?: { name: string; sandbox?: string }[];
  ips?: { address: string }[];
}

/** A pod's link to this host. It says which pod has an address sooner and more surely than the API does. */
export interface Attachment {
  /** `namespace/name`. */
  pod: string;
  uid: string;
  /** The host's end of its veth pair. */
  port: string;
  addresses: string[];
}

export interface CachedAttachment extends Attachment {
  cached: {
    containerId: string;
    ifName: string;
    netns?: string;
    /** The network's configuration, in base64. */
    config: string;
    cniArgs?: [string, string][];
    capabilityArgs?: { portMappings?: object[] };
    result?: CniResult;
  };
}

/** Undefined for one with no link to the host, as for loopback. */
export function attachmentOf(cniArgs: string[][], { interfaces = [], ips = [] }: CniResult): Attachment | undefined {
  const args: Record<string, string | undefined> = Object.fromEntries(cniArgs);
  // The bridge comes first, and then the port.
  const port = interfaces.findLast(({ sandbox }) => !sandbox)?.name;
  if (!port || !/^[\w.-]+$/.test(port)) return undefined;
  return {
    pod: `${args.K8S_POD_NAMESPACE}/${args.K8S_POD_NAME}`,
    uid: args.K8S_POD_UID ?? '',
    port,
    addresses: compact(ips.map(({ address }) => addressOf(address.replace(/\/.*/, '')))),
  };
}

/** A port's name is random, and goes with its pod, also at a reboot. */
export const isAttached = ({ port }: Attachment): boolean => existsSync(`/sys/class/net/${port}`);

let known = new Map<string, CachedAttachment | undefined>();

export function readAttachments(): CachedAttachment[] {
  const files = new Map<string, CachedAttachment | undefined>();
  for (const name of existsSync(CNI_CACHE) ? readdirSync(CNI_CACHE) : []) {
    const cached = known.has(name) ? undefined : readCached(name);
    const attachment = cached && attachmentOf(cached.cniArgs ?? [], cached.result ?? {});
    if (known.has(name)) files.set(name, known.get(name));
    else if (cached) files.set(name, attachment && { ...attachment, cached });
  }
  known = files;
  return compact([...files.values()]).filter(isAttached);
}

/** Undefined while the file is being written, or deleted. */
function readCached(name: string): CachedAttachment['cached'] | undefined {
  try {
    return jsonOf(readFileSync(`${CNI_CACHE}/${name}`, 'utf8')) as CachedAttachment['cached'] | undefined;
  } catch {
    return undefined;
  }
}
