import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { exec } from '../../../src/system/exec.ts';
import type { Connection } from './evaluator.ts';
import { firstPacket } from './packets.ts';

export const SUBNETS = ['10.244.1.0/24', 'fd00:1::/64'];
export const SLOTS = [0, 1, 2, 3];
export const addressesOfSlot = (slot: number) => [`10.244.1.${slot + 2}`, `fd00:1::${slot + 2}`];

const [GATEWAY, UPLINK] = ['02:00:00:00:01:00', '02:00:00:00:02:00'];
const macOf = (link: number) => `02:00:00:00:00:0${link}`;
/** The link after the pods' leads to all other addresses. */
const OUTSIDE = SLOTS.length;

// Sends frames on the far ends of the links, and prints the last 8 bytes of those that arrive. On one processor the kernel
// handles frames in order, so once the gateway has answered an ARP request twice, no frame is still on its way.
const WIRE = `
import json, os, socket, sys
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
print(flush=True)
sys.stdin.readline()
links = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) for _ in range(${OUTSIDE + 1})]
for index, link in enumerate(links):
    link.setsockopt(socket.SOL_SOCKET, 33, 1 << 26)
    link.bind(('end%d' % index, 3))
arp = bytes.fromhex('ffffffffffff' '${macOf(OUTSIDE).replaceAll(':', '')}' '08060001080006040001' '${macOf(OUTSIDE).replaceAll(':', '')}' 'c0a80002' '000000000000' 'c0a80001')
for line in sys.stdin:
    seen = []
    for index, frame in json.loads(line): links[index].send(bytes.fromhex(frame))
    for _ in range(2):
        links[-1].send(arp)
        while (frame := links[-1].recv(2000))[12:14] != b'\\x08\\x06': seen.append([len(links) - 1, frame[-8:].hex()])
    for index, link in enumerate(links):
        try:
            while True: seen.append([index, link.recv(2000, socket.MSG_DONTWAIT)[-8:].hex()])
        except BlockingIOError: pass
    print(json.dumps(seen), flush=True)
`;

const LINKS = [
  `link add cni0 address ${GATEWAY} type bridge`,
  'link set cni0 up',
  'address add 10.244.1.1/24 dev cni0',
  'address add fd00:1::1/64 dev cni0 nodad',
  `link add port${OUTSIDE} address ${UPLINK} up type veth peer name end${OUTSIDE}`,
  `link set end${OUTSIDE} arp off up`,
  `address add 192.168.0.1/24 dev port${OUTSIDE}`,
  `address add fd00:ff::1/64 dev port${OUTSIDE} nodad`,
  ...['192.168.0.2', 'fd00:ff::2'].flatMap((next) => [
    `neighbour add ${next} lladdr ${macOf(OUTSIDE)} dev port${OUTSIDE}`,
    `route add default via ${next}`,
  ]),
  ...SLOTS.flatMap((slot) => [
    `link add port${slot} type veth peer name end${slot}`,
    `link set port${slot} master cni0 up`,
    `link set end${slot} arp off up`,
    ...addressesOfSlot(slot).map((address) => `neighbour add ${address} lladdr ${macOf(slot)} dev cni0`),
  ]),
];

export interface Attempt extends Connection {
  /** The pod that sends it, where that is not the one with the address `from`. */
  slot?: number;
  sourcePort?: number;
  /** Changes the frame, which is in hex. */
  edit?: (frame: string) => string;
}

/** A Node's bridge and routing in a network namespace of its own, with the real kernel's filters, and raw frames for pods. */
export async function startBareNode() {
  const wire = spawn('unshare', ['--net', 'python3', '-c', WIRE], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: wire.stdout });
  await once(lines, 'line');
  const inside = (input: string, ...command: string[]) =>
    exec('nsenter', ['--target', String(wire.pid), '--net', ...command], { input: `${input}\n` });
  const settings = ['ipv4/ip_forward', 'ipv6/conf/all/forwarding', 'bridge/bridge-nf-call-{ip,ip6}tables'];
  await inside(`echo 1 | tee /proc/sys/net/{${settings.join()}}`, 'bash');
  await inside(LINKS.join('\n'), 'ip', '-batch', '-');
  await inside(
    SLOTS.map((slot) => `fdb add ${macOf(slot)} dev port${slot} master static`).join('\n'),
    'bridge',
    '-batch',
    '-',
  );
  await inside(`until [ "$(bridge link | grep -c forwarding)" = ${SLOTS.length} ]; do sleep 0.1; done`, 'sh');
  wire.stdin.write('\n');
  const linkOf = (address: string) => SLOTS.find((slot) => addressesOfSlot(slot).includes(address)) ?? OUTSIDE;
  let sent = 0;

  /** For each attempt, the links on which it arrived. */
  async function arrivals(attempts: Attempt[]): Promise<number[][]> {
    const frames = attempts.map((attempt) => {
      const [from, to] = [attempt.slot ?? linkOf(attempt.from), linkOf(attempt.to)];
      const tag = Buffer.from(`g${String(++sent).padStart(7, '0')}`);
      const next = from === OUTSIDE ? UPLINK : to === OUTSIDE ? GATEWAY : macOf(to);
      const packet = firstPacket(attempt, attempt.sourcePort ?? 1024 + (sent % 64_000), tag).toString('hex');
      const frame = `${next}${macOf(from)}`.replaceAll(':', '') + (attempt.to.includes(':') ? '86dd' : '0800') + packet;
      return { tag: tag.toString('hex'), sending: [from, attempt.edit?.(frame) ?? frame] };
    });
    wire.stdin.write(`${JSON.stringify(frames.map(({ sending }) => sending))}\n`);
    const seen = new Map<string, number[]>();
    for (const [link, tag] of JSON.parse((await once(lines, 'line'))[0]))
      seen.set(tag, [...(seen.get(tag) ?? []), link]);
    return frames.map(({ tag }) => seen.get(tag) ?? []);
  }

  return {
    load: (rules: string) => inside(rules, 'nft', '-f', '-'),
    arrivals,
    passes: async (attempts: Attempt[]) =>
      (await arrivals(attempts)).map((links, index) => links.includes(linkOf(attempts[index].to))),
    stop: () => wire.kill(),
  };
}
