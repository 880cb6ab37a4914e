import { jsonOf } from '../util/json.ts';

/** kubectl's, and the one for an API server that has it turned off. */
export const EXEC_PROTOCOLS = ['v5.channel.k8s.io', 'v4.channel.k8s.io'];

const CHANNEL = { stdout: 1, status: 3 };

/** The first byte of each message names its channel. */
export function execResultOf(messages: Buffer[]): { stdout: string; error?: string } {
  const textOf = (channel: number): string =>
    Buffer.concat(messages.filter((each) => each[0] === channel).map((each) => each.subarray(1))).toString();
  const { status, message }: { status?: string; message?: string } = jsonOf(textOf(CHANNEL.status)) ?? {};
  const stdout = textOf(CHANNEL.stdout);
  return status === 'Success' ? { stdout } : { stdout, error: message || 'the stream ended with no exit status' };
}
