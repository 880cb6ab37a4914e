import pLimit from 'p-limit';
import { trustBundle } from '../cluster/keys.ts';
import type { UnitName } from '../cluster/units.ts';
import { GarboardError } from '../errors/error.ts';
import type { FileToWrite, Payload } from '../host/host.ts';
import type { Credential } from '../pki/pki.ts';
import type { FileChange } from '../plan/core/step.ts';
import type { DesiredFile } from '../render/desired.ts';
import { renderKeyItem, renderKubeconfig } from '../render/secrets.ts';
import { remembered } from '../util/memo.ts';
import { requireValues } from '../util/secret.ts';
import type { ArtifactRef, OwnRef } from '../versions/software.ts';
import type { StepContext } from './context.ts';

// More would only share the operator's uplink, and finish every host late.
const pushes = pLimit(16);

export async function writeFiles(context: StepContext, changes: FileChange[], readers: UnitName[]): Promise<void> {
  await context.host().writeFiles(await filesToWrite(context, changes), readers);
}

export function filesToWrite(context: StepContext, changes: FileChange[]): Promise<FileToWrite[]> {
  const issued = new Map<string, Promise<Credential>>();
  return Promise.all(changes.map(({ file }) => fill(context, file, issued)));
}

async function fill(
  { world, keys, site }: StepContext,
  file: DesiredFile,
  issued: Map<string, Promise<Credential>>,
): Promise<FileToWrite> {
  const { content, recipe } = file;
  if (content.kind === 'text' || content.kind === 'secret-text') {
    requireValues(site, file.path, content.text);
    return { file, text: content.text };
  }
  if (content.kind === 'cluster-key') return { file, text: renderKeyItem(keys(), content) };
  if (!('spec' in content)) return { file, text: '' };
  const credential = await remembered(issued, recipe, () =>
    world.pki.issue(keys(), content.spec, site.pki.certificateLifetime * 1000),
  );
  if (content.kind === 'private-key') return { file, text: credential.key };
  const text =
    content.kind === 'kubeconfig'
      ? renderKubeconfig(
          [{ name: content.cluster, url: content.server }],
          trustBundle(keys(), 'cluster'),
          content.spec.commonName,
          credential,
        )
      : credential.cert + (content.kind === 'pem' ? credential.key : '');
  return { file, text, expires: credential.expires };
}

export function artifactsOf(changes: FileChange[]): { file: DesiredFile; ref: ArtifactRef | OwnRef }[] {
  return changes.flatMap(({ file }) => (file.content.kind === 'artifact' ? [{ file, ref: file.content.ref }] : []));
}

export async function pushArtifacts(context: StepContext, changes: FileChange[], readers: UnitName[]): Promise<void> {
  const { world, step, emit } = context;
  const wanted = artifactsOf(changes);
  const push = async (): Promise<void> => {
    const list = await Promise.all(
      wanted.map(async ({ file, ref }) => ({ file, artifact: await world.artifacts.fetch(ref) })),
    );
    await pushes(() =>
      context
        .host()
        .pushArtifacts(list, readers, (bytes, total) => emit({ type: 'step-progress', step, bytes, total })),
    );
  };
  try {
    await push();
  } catch (error) {
    if (!(error instanceof GarboardError) || error.code !== 'artifact-damaged') throw error;
    // The cache may be at fault. A file that fails this check is fetched anew.
    await Promise.all(wanted.map(({ ref }) => world.artifacts.verify(ref)));
    await push();
  }
}

function send<Result>(
  { payload, step, emit }: StepContext,
  to: (payload: Payload, onBytes: (sent: number) => void) => Promise<Result>,
): Promise<Result> {
  if (!payload) throw new Error('a step needs a file, and this run has none');
  return pushes(() => to(payload, (bytes) => emit({ type: 'step-progress', step, bytes, total: payload.size })));
}

export const stageSnapshot = (context: StepContext): Promise<void> =>
  send(context, (snapshot, onBytes) => context.host().stageSnapshot(snapshot, onBytes));

export async function importArchive(context: StepContext): Promise<void> {
  const names = await send(context, (archive, onBytes) => context.host().importArchive(archive, onBytes));
  context.emit({ type: 'step-output', step: context.step, text: names.join('\n') });
}
