import { randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { PEER_PORT } from '../components/index.ts';
import { GarboardError } from '../errors/error.ts';
import { hostPort } from '../util/ip.ts';
import { probeText } from './declarations.ts';
import type { ArtifactToPush, Host, HostTarget } from './host.ts';
import { keepAlive, LEASE_SECONDS } from './lock.ts';
import { type Call, counted, type ScriptRunner, scriptOf } from './script.ts';
import files from './scripts/files.sh?raw';
import peers from './scripts/peers.sh?raw';
import type { Peer, Seeds } from './seeds.ts';
import type { Shell } from './shell.ts';

export function artifactMethods(
  { read }: ScriptRunner,
  target: HostTarget,
  shell: Shell,
  seeds: Seeds,
): Pick<Host, 'pushArtifacts'> {
  let serving: Promise<Peer> | undefined;
  const open = shell.open?.bind(shell);
  const serve = open && ((): Promise<Peer> => (serving ??= servePeers(open, target)));
  return {
    async pushArtifacts(list, readers, onBytes) {
      const searches = list.map(
        ({ file, artifact }): Call => ['find_binary', file.path, artifact.size, artifact.sha256],
      );
      const found = (await read(files, searches)).split('\n');
      const missing = list.filter(({ file }) => !found.includes(file.path));
      const total = missing.reduce((sum, { artifact }) => sum + artifact.size, 0);

      async function receive(peer?: Peer): Promise<void> {
        const stage: Call = peer ? ['stage_from_peer', peer.ip, PEER_PORT, peer.token] : ['stage_binary'];
        const calls = list.map(({ file, artifact }): Call => {
          const facts = [file.path, file.mode.toString(8), file.recipe, artifact.size, artifact.sha256];
          return found.includes(file.path) ? ['adopt_binary', ...facts] : [...stage, ...facts];
        });
        // A transfer over a cut link can hang for long, so it keeps the next run waiting only while it commits.
        const script: Call[] = [['require_lock'], ...calls, ['commit_files', ...readers]];
        if (peer) await read(`${files}\n${peers}`, [requirePeer(peer), ...script]);
        else await read(files, script, { payload: counted(bytesOf(missing), (sent) => onBytes(sent, total)) });
      }
      const set = list.map(({ file, artifact }) => `${file.path} ${artifact.sha256}`).join();
      await (missing.length > 0 ? seeds.deliver(set, { receive, serve }) : receive());
    },
  };
}

/** A port that a firewall blocks would otherwise hold the transfer for minutes. */
const requirePeer = ({ ip }: Peer): Call => ['probe', probeText({ kind: 'tcp', ip, port: PEER_PORT }), 3];

async function servePeers(open: NonNullable<Shell['open']>, { name, ip }: HostTarget): Promise<Peer> {
  const token = randomBytes(16).toString('hex');
  const channel = await open(scriptOf(peers, '', [['serve_peers', hostPort(ip, PEER_PORT), token, LEASE_SECONDS]]));
  if (channel.firstLine.startsWith('Listening')) {
    keepAlive(channel);
    return { ip, token };
  }
  await channel.close();
  throw new GarboardError('command-failed', `${name} cannot serve its binaries`, { evidence: channel.firstLine });
}

async function* bytesOf(list: ArtifactToPush[]): AsyncIterable<Buffer> {
  for (const { artifact } of list) yield* createReadStream(artifact.path, { highWaterMark: 1 << 20 });
}
