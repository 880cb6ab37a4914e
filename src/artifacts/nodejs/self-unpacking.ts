import { createReadStream } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256Of, sha256OfFile } from '../../system/digest.ts';
import { MEBIBYTE } from '../../util/bytes.ts';

const HEADER_BYTES = 4096;

/** It uses no tar, which only Nodes are sure to have. `host/scripts/remove.sh` removes FILE.unpacked with the file. */
const headerOf = (digest: string, program: string, takes: string[]): string => `#!/bin/sh
# A program and its libraries follow this script. The first run unpacks them beside this file.
set -e
unpacked=$0.unpacked/${digest}
[ -x "$unpacked/${program}" ] || (
  umask 022
  mkdir -p "$0.unpacked"
  exec 9< "$0.unpacked"
  flock 9
  [ ! -x "$unpacked/${program}" ] || exit 0
  # What a killed run left, and what another file of this name unpacked.
  rm -rf "$0.unpacked"/*
  take() {
    mkdir -p "$unpacked.new/\${1%/*}"
    dd if="$0" of="$unpacked.new/$1" bs=1M skip="$2" count="$3" iflag=skip_bytes,count_bytes,fullblock status=none
    [ "$(stat -c %s "$unpacked.new/$1")" = "$3" ] || { echo "$0 is truncated" >&2; exit 1; }
    chmod 755 "$unpacked.new/$1"
  }
  ${takes.join('\n  ')}
  find "$unpacked.new" -exec sync {} +
  mv -T "$unpacked.new" "$unpacked"
  sync "$0.unpacked"
)
exec "$unpacked/${program}" "$@"
`;

/** Makes one executable file of a program and the files that it loads, each in a folder under `root`. */
export async function writeSelfUnpacking(path: string, root: string, program: string, others: string[]): Promise<void> {
  const names = [program, ...others];
  const takes: string[] = [];
  const digests: string[] = [];
  let offset = HEADER_BYTES;
  for (const name of names) {
    const { size } = await stat(join(root, name));
    takes.push(`take ${name} ${offset} ${size}`);
    digests.push(`${name} ${await sha256OfFile(join(root, name))}`);
    offset += size;
  }
  const header = headerOf(sha256Of(digests.join('\n')).slice(0, 16), program, takes);
  if (header.length > HEADER_BYTES) throw new Error(`the script of ${path} is too long`);
  async function* chunks(): AsyncGenerator<Buffer> {
    yield Buffer.from(header.padEnd(HEADER_BYTES, '\n'));
    for (const name of names) yield* createReadStream(join(root, name), { highWaterMark: MEBIBYTE });
  }
  await writeFile(path, chunks(), { mode: 0o755 });
}
