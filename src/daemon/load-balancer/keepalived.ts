import { rename, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KeepalivedFiles } from '../../cluster/daemon/load-balancer.ts';
import { readIfPresent } from '../../system/files.ts';
import { prefixOf } from '../../util/ip.ts';
import { compact, unique } from '../../util/lists.ts';
import { log } from '../core/log.ts';
import { tool } from '../core/tool.ts';
import type { Instance } from './instances.ts';
import { type HostAddress, keepalivedConfig } from './keepalived-config.ts';
import { readAddress } from './service.ts';

/** The time that keepalived gets to hand an address over, before one that is left is deleted. */
const RELOAD_MS = 500;

/** Returns a function that has keepalived run exactly the given instances. */
export function keepalivedAt(files: KeepalivedFiles): (instances: Instance[]) => Promise<void> {
  // Unknown at first, since the last process may have been killed between its write and its signal.
  let loaded: Instance[] | undefined;

  return async (instances) => {
    if (isDeepStrictEqual(instances, loaded)) return;
    loaded = undefined;
    const wanted = instances.map(({ address }) => address);
    const listed = compact((await textOf(files.addresses)).split('\n').map(readAddress));
    const dropped = listed.filter((address) => !wanted.includes(address));
    // Each is listed before keepalived can take it, so the clean-up after a kill knows of it.
    await replace(files.addresses, lines(unique([...listed, ...wanted])));
    await replace(files.instances, keepalivedConfig(instances, await hostAddresses()));
    await reload(files);
    if (dropped.length > 0) {
      await sleep(RELOAD_MS);
      await deleteLeftovers(dropped);
      await replace(files.addresses, lines(wanted));
    }
    loaded = instances;
    log('speaker', `this Node is a candidate for ${wanted.join(', ') || 'no address'}`);
  };
}

/** keepalived ignores the signal while it starts. It is past that once its VRRP process is there. */
async function reload({ pid, vrrpPid }: KeepalivedFiles): Promise<void> {
  const [main = 0, vrrp = 0] = (await Promise.all([pid, vrrpPid].map(textOf))).map(Number);
  if (!(main > 1 && vrrp > 1)) throw new Error('keepalived is not running');
  process.kill(main, 'SIGHUP');
}

/** A VRRP process that is killed during the reload leaves them, and its successor has never heard of them. */
async function deleteLeftovers(dropped: string[]): Promise<void> {
  for (const { address, prefix, device } of await hostAddresses())
    if (dropped.includes(address) && prefix === prefixOf(address))
      await tool('ip', ['address', 'delete', `${address}/${prefix}`, 'dev', device]);
}

async function hostAddresses(): Promise<HostAddress[]> {
  const links: { ifname: string; addr_info?: { local?: string; prefixlen: number }[] }[] = JSON.parse(
    await tool('ip', ['-json', 'address', 'show']),
  );
  return links.flatMap(({ ifname, addr_info = [] }) =>
    addr_info.map(({ local, prefixlen }) => ({ address: readAddress(local) ?? '', prefix: prefixlen, device: ifname })),
  );
}

const lines = (items: string[]): string => items.map((item) => `${item}\n`).join('');

const textOf = async (path: string): Promise<string> => (await readIfPresent(path)) ?? '';

async function replace(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text);
  await rename(`${path}.new`, path);
}
