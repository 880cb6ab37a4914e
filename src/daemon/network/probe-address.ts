import { spawn } from 'node:child_process';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { familyOf, lastUsableAddress } from '../../util/ip.ts';
import { ask, tool } from '../core/tool.ts';
import { batch, hasLink, hostAddress } from './pod-network.ts';
import { PROBE_PORT, replyTo } from './probe-packets.ts';
import { LEASES } from './routes.ts';

const LINK = 'garboard.probe';
/** Both ends have it and use no ARP, so that the link needs no gateway. */
const MAC = '02:67:00:00:00:01';
const LEASE = 'garboard-probe\r\neth0';
/** A host that is booting can be slow to start a program. */
const HELPER_MS = 180_000;

/**
 * An address of this Node's pod subnet, in a network namespace of its own, at which the daemon answers other Nodes. Their
 * packets take the way that a pod's do. Only the socket holds the namespace, so all of it goes when the daemon ends.
 */
export class ProbeAddress {
  addresses: string[] = [];
  #socket: Socket | undefined;
  #openedFor = '';
  #openedAt = 0;

  get seconds(): number | undefined {
    return this.#socket && Math.floor((performance.now() - this.#openedAt) / 1000);
  }

  /** It does nothing while a pod has the address. */
  async open(subnets: string[], mtu: number): Promise<void> {
    const addresses = subnets.map(lastUsableAddress);
    const wanted = `${addresses.join()} ${mtu}`;
    if (!this.#socket || this.#openedFor !== wanted || !hasLink(LINK)) {
      this.#socket?.close();
      [this.#socket, this.addresses] = [undefined, []];
      if ((await Promise.all(addresses.map(reserve))).includes(false)) return;
      const socket = await openSocket(addresses, mtu);
      socket
        .on('error', () => {})
        .on('message', (request, { address, port }) => {
          const reply = replyTo(request);
          if (reply && port > 0) socket.send(reply, port, address);
        });
      [this.#socket, this.addresses, this.#openedFor, this.#openedAt] = [socket, addresses, wanted, performance.now()];
    }
    await batch('ip', [`link set ${LINK} up`, ...addresses.map((address) => `route replace ${address} dev ${LINK}`)]);
  }
}

/** The way in which the CNI's host-local takes an address. */
async function reserve(address: string): Promise<boolean> {
  await mkdir(LEASES, { recursive: true });
  await writeFile(`${LEASES}/${address}`, LEASE, { flag: 'wx' }).catch(() => {});
  return (await readFile(`${LEASES}/${address}`, 'utf8')) === LEASE;
}

async function openSocket(addresses: string[], mtu: number): Promise<Socket> {
  const [, program = '', , settings = ''] = process.argv;
  const type = addresses.some((address) => familyOf(address) === 6) ? 'udp6' : 'udp4';
  const child = spawn('unshare', ['--net', process.execPath, program, 'probe-socket', settings, type], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    timeout: HELPER_MS,
  });
  const ended = once(child, 'exit').then(([code, signal]) => {
    throw new Error(`the process that opens the probes' socket ended with ${signal ?? `exit code ${code}`}`);
  });
  let socket: Socket | undefined;
  try {
    [, socket] = (await Promise.race([once(child, 'message'), ended])) as [unknown, Socket];
    await ask('ip', ['link', 'delete', LINK]);
    const end = `address ${MAC} mtu ${mtu}`;
    // The shell opens the namespace, since under SELinux ip may not look at another program's process.
    await tool('sh', ['-c', `exec ip -batch - 3< /proc/${child.pid}/ns/net`], {
      input: `link add ${LINK} ${end} type veth peer name eth0 ${end} netns /dev/fd/3\nlink set ${LINK} arp off\n`,
    });
    const inside = [
      'link set eth0 arp off up',
      ...addresses.flatMap((address) => [
        `address add ${hostAddress(address, 'eth0')}`,
        `route add ${familyOf(address) === 4 ? '0.0.0.0' : '::'}/0 dev eth0`,
      ]),
    ];
    await tool('nsenter', ['--target', String(child.pid), '--net', 'ip', '-batch', '-'], {
      input: `${inside.join('\n')}\n`,
    });
    return socket;
  } catch (error) {
    socket?.close();
    throw error;
  } finally {
    child.kill();
  }
}

/** The job `probe-socket`. Node.js cannot enter a namespace, so a process in one hands the socket to its parent. */
export function run(_settings: unknown, type = ''): void {
  const socket = createSocket(type === 'udp6' ? 'udp6' : 'udp4');
  socket.bind(PROBE_PORT, () => process.send?.('socket', socket));
  process.on('disconnect', () => process.exit());
}
