import { CNI_BIN } from '../../cluster/paths.ts';
import { type Family, familyOf } from '../../util/ip.ts';
import { unique } from '../../util/lists.ts';
import { type CachedAttachment, readAttachments } from '../cni/attachments.ts';
import { log } from '../core/log.ts';
import { ask, tool } from '../core/tool.ts';
import { iptables } from './iptables.ts';

const CHAIN = 'CNI-HOSTPORT-DNAT';

interface Network {
  name: string;
  cniVersion: string;
  plugins?: { type: string }[];
}

/** The plug-in portmap writes a pod's rules once, at its start. It is asked again for each pod whose rules are gone. */
export async function repairHostPorts(): Promise<void> {
  const mapped = readAttachments().filter(({ cached }) => cached.capabilityArgs?.portMappings?.length);
  const families = unique(mapped.flatMap(familiesOf));
  const listings = new Map(await Promise.all(families.map(async (family) => [family, await listing(family)] as const)));
  for (const attachment of mapped) {
    const isLoaded = familiesOf(attachment).every((family) =>
      listings.get(family)?.includes(attachment.cached.containerId),
    );
    if (!isLoaded) await mapPorts(attachment);
  }
}

/** A port that is bound to one address of the host has rules only in that family. */
function familiesOf({ addresses, cached }: CachedAttachment): Family[] {
  const hostIps = (cached.capabilityArgs?.portMappings ?? []).map((each) =>
    'HostIP' in each ? String(each.HostIP) : '',
  );
  return addresses.map(familyOf).filter((family) => hostIps.some((ip) => !ip || familyOf(ip) === family));
}

async function listing(family: Family): Promise<string> {
  const list = (chain: string): Promise<string> => ask(iptables(family), ['-w', '-t', 'nat', '-S', chain]);
  return (await list('PREROUTING')).includes(CHAIN) ? list(CHAIN) : '';
}

async function mapPorts({ pod, cached }: CachedAttachment): Promise<void> {
  const { name, cniVersion, plugins = [] }: Network = JSON.parse(Buffer.from(cached.config, 'base64').toString());
  const portmap = plugins.find(({ type }) => type === 'portmap');
  // Its rules also go while the pod is being deleted, shortly before its link does.
  const isThere = (): boolean => readAttachments().some((each) => each.cached === cached);
  if (!portmap || !isThere()) return;
  log('host-ports', `something removed the rules of ${pod}: loading them again`);
  const runtimeConfig = { portMappings: cached.capabilityArgs?.portMappings };
  const call = (command: string): Promise<string> =>
    tool(`${CNI_BIN}/portmap`, [], {
      input: JSON.stringify({ ...portmap, name, cniVersion, runtimeConfig, prevResult: cached.result }),
      env: {
        CNI_COMMAND: command,
        CNI_CONTAINERID: cached.containerId,
        CNI_IFNAME: cached.ifName,
        CNI_NETNS: cached.netns ?? '/dev/null',
        CNI_PATH: CNI_BIN,
      },
    });
  await call('ADD');
  if (!isThere()) await call('DEL');
}
