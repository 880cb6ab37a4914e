import type { Connection } from '../support/policy/evaluator.ts';
import { sctpInit } from '../support/policy/packets.ts';
import { inPod, nodeScript, type PodSpec } from './pod-network.ts';

// This kernel has no SCTP sockets. So a raw socket sends the first packet of an association, and another one watches for it.
const RAW = `
import json, select, socket, sys
raw = {family: socket.socket(family, socket.SOCK_RAW, 132) for family in (socket.AF_INET, socket.AF_INET6)}
if sys.argv[1] == 'send':
    for to, packet in json.load(sys.stdin):
        try: raw[socket.AF_INET6 if ':' in to else socket.AF_INET].sendto(bytes.fromhex(packet), (to, 0))
        except OSError: pass
else:
    print('listening', file=sys.stderr, flush=True)
    while True:
        for each in select.select(list(raw.values()), [], [])[0]: print(each.recv(2000)[-8:].decode('latin1'), flush=True)
`;

const ECHO = `import { createSocket } from 'node:dgram';
for (const port of process.argv.slice(1)) {
  const socket = createSocket('udp6', (message, from) => socket.send(message, from.port, from.address));
  socket.bind(Number(port), () => console.error('listening'));
}`;

const CONNECT = `import { createSocket } from 'node:dgram';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
const attempt = ({ to, protocol, port }) => new Promise((resolve) => {
  setTimeout(resolve, 2500, false);
  if (protocol === 'TCP') return connect(port, to, () => resolve(true)).on('error', () => resolve(false));
  createSocket(to.includes(':') ? 'udp6' : 'udp4', () => resolve(true)).on('error', () => {}).send('hello', port, to);
});
process.stdout.write(JSON.stringify(await Promise.all((await json(process.stdin)).map(attempt))), () => process.exit());`;

/** The pods serve TCP by themselves. This adds UDP at the ports, and SCTP at any. */
export async function startProbing(pods: (PodSpec & { addresses: string[] })[], udpPorts: number[]) {
  const arrived = new Set<string>();
  const listeners = pods.flatMap((pod) => {
    const sctp = inPod(pod, ['python3', '-c', RAW, 'listen']);
    sctp.child.stdout.on('data', (text) => text.split('\n').map((tag) => arrived.add(tag)));
    return [sctp, inPod(pod, nodeScript(ECHO, ...udpPorts.map(String)))];
  });
  await Promise.all(listeners.map(({ reaches }) => reaches(/listening/)));
  let sent = 0;

  async function tryFrom(pod: (typeof pods)[number], all: Connection[]) {
    const own = all.filter(({ from }) => pod.addresses.includes(from));
    const [raw, plain] = [true, false].map((isRaw) => own.filter(({ protocol }) => (protocol === 'SCTP') === isRaw));
    const tags = raw.map(() => `g${String(++sent).padStart(7, '0')}`);
    const packets = raw.map(({ to, port }, index) => [
      to,
      sctpInit(1024 + (Number(tags[index].slice(1)) % 60_000), port, Buffer.from(tags[index])).toString('hex'),
    ]);
    await inPod(pod, ['python3', '-c', RAW, 'send'], JSON.stringify(packets)).result;
    const answers = JSON.parse((await inPod(pod, nodeScript(CONNECT), JSON.stringify(plain)).result).stdout);
    return () => [...plain.filter((_, index) => answers[index]), ...raw.filter((_, index) => arrived.has(tags[index]))];
  }

  return {
    /** Those of the connections that get through. */
    async passing(connections: Connection[]) {
      const results = await Promise.all(pods.map((pod) => tryFrom(pod, connections)));
      return new Set(results.flatMap((result) => result()));
    },
    stop: () => listeners.map(({ child }) => child.kill()),
  };
}

/** Prints each `address port` that takes a connection. Arguments: ports, and addresses, each with commas between. */
export const KNOCK = `import { connect } from 'node:net';
const [ports, addresses] = process.argv.slice(1).map((list) => list.split(','));
setInterval(() => {
  for (const address of addresses) for (const port of ports) {
    const socket = connect(port, address, () => (console.log(address, port), socket.resetAndDestroy())).on('error', () => {});
    setTimeout(() => socket.destroy(), 500);
  }
}, 50);`;

export const ECHO_TCP = `import { createServer } from 'node:net';
createServer((socket) => socket.on('error', () => {}).pipe(socket)).listen(Number(process.argv[1]), () => console.error('listening'));`;

/** Keeps one connection, and prints a dot for each echo. It ends if the connection does. */
export const HOLD = `import { connect } from 'node:net';
const socket = connect(Number(process.argv[2]), process.argv[1]);
socket.on('data', () => process.stdout.write('.')).on('close', () => process.exit(1));
setInterval(() => socket.write('.'), 100);`;
