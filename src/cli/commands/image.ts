import type { ExitCode } from '../../errors/exit.ts';
import { loadImages } from '../../operations/change.ts';
import { type ChangeFlags, carryOut } from '../shared/carry-out.ts';
import { loadWith } from '../shared/load.ts';

export async function loadCommand(
  files: string[],
  file: string,
  flags: ChangeFlags & { limit?: string[] },
): Promise<ExitCode> {
  const loaded = await loadWith(files, flags);
  const { allow, limit } = flags;
  return carryOut(flags, {
    run: (hooks) => loadImages(loaded, { ...hooks, allow, limit, file }),
    question: `Load the images of ${file}?`,
    done: `The images of ${file} are on ${limit?.join(', ') ?? 'every Node that is not held'}.`,
    idle: 'No image was loaded.',
  });
}
