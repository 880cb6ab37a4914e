import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { execResultOf } from '../../../src/kube/exec.ts';
import { messagesOf, readMessages } from '../../../src/ssh/websocket.ts';

const hex = (text: string) => Buffer.from(text, 'hex');
// The examples of RFC 6455, section 5.7: in two fragments with a ping between, then of 256 bytes and of 64 KB.
const FRAMES = Buffer.concat([
  hex('010348656c' + '890548656c6c6f' + '80026c6f'),
  hex('827e0100'),
  Buffer.alloc(256),
  hex('827f0000000000010000'),
  Buffer.alloc(65_536),
]);

test('messages are put together from frames of every length, up to the closing one', async () => {
  const messages = await readMessages(
    Readable.from([FRAMES.subarray(0, 18), FRAMES.subarray(18), hex('8800' + '810141')]),
  );
  expect(messages.map(({ length }) => length)).toEqual([5, 256, 65_536]);
  expect(messages[0].toString()).toBe('Hello');
});

test('a frame that is not whole yet is left for later', () => {
  for (let length = 0; length < 300; length++)
    expect(messagesOf(FRAMES.subarray(0, length)).messages).toHaveLength(Number(length >= 16) + Number(length >= 276));
});

test('an exec that is cut off before its status has failed', () => {
  expect(execResultOf([Buffer.from('\x01half')])).toEqual({ stdout: 'half', error: expect.any(String) });
});
