import { type Decrypter, Encrypter } from 'age-encryption';
import { GarboardError, messageOf } from '../errors/error.ts';
import { altered, refusal, truncated } from './refusals.ts';

export const AGE_MAGIC = 'age-encryption.org/';

export interface Plaintext {
  chunks: AsyncIterable<Buffer>;
  size: number;
}

export async function* encrypt(chunks: AsyncIterable<Buffer>, recipients: string[]): AsyncGenerator<Uint8Array> {
  const encrypter = new Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  yield* await encrypter.encrypt(webStreamOf(chunks));
}

export async function decrypt(file: Plaintext, decrypter: Decrypter, label: string): Promise<Plaintext> {
  const stream = await decrypter.decrypt(webStreamOf(file.chunks)).catch((error: unknown) => {
    if (!messageOf(error).includes('no identity matched')) throw explained(error, label);
    throw refusal(
      'identity-wrong',
      `${label} is not encrypted to any of the identities given`,
      'Give the identity of a key that was a recipient when the backup was made. age-keygen -y FILE shows its public key.',
    );
  });
  async function* chunks(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of stream) yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    } catch (error) {
      throw explained(error, label);
    }
  }
  try {
    return { size: stream.size(file.size), chunks: chunks() };
  } catch {
    throw truncated(label);
  }
}

function explained(error: unknown, label: string): unknown {
  if (error instanceof GarboardError) return error;
  return altered(label, "it failed age's integrity check, which also happens if the file is truncated");
}

/** Pulls one chunk at a time, so that a slow reader holds back the source. */
function webStreamOf(chunks: AsyncIterable<Buffer>): ReadableStream<Uint8Array> {
  const source = chunks[Symbol.asyncIterator]();
  return new ReadableStream<Uint8Array>({
    async pull(controller): Promise<void> {
      const next = await source.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
  });
}
