import { type EtcdData, UNREADABLE } from '../cluster/observed.ts';
import { GarboardError } from '../errors/error.ts';
import { crc32c } from './crc32c.ts';
import { type Fields, fieldsOf, messageFrom } from './protobuf.ts';

const RECORD = { metadata: 1n, entry: 2n, state: 3n, checksum: 4n, snapshot: 5n };
const FRAME_HEADER = 8;
const SECTOR = 512;
/** Of the bytes that a torn write may leave after the last whole record. etcd takes requests of up to 1.5 MiB. */
const MAX_WRITE_BYTES = 2 ** 21;

interface Frame {
  fields: Fields;
  /** The offsets of its first byte after the header, and of the next frame. */
  start: number;
  end: number;
}

/** Every file of the write-ahead log begins with a checksum record, and then the IDs of its member and cluster. */
export function parseWalHead(head: Buffer): EtcdData {
  for (const { fields } of framesOf(head)) {
    if (fields.get(1) !== RECORD.metadata) continue;
    const ids = fieldsOf(dataOf(fields));
    const [memberId, clusterId] = [ids.get(1), ids.get(2)];
    if (typeof memberId === 'bigint' && typeof clusterId === 'bigint')
      return { memberId: memberId.toString(16), clusterId: clusterId.toString(16) };
  }
  return { clusterId: UNREADABLE, memberId: UNREADABLE };
}

export interface LogEnding {
  /** Where the last whole record ends. */
  offset: number;
  /** To be written there. */
  record: Buffer;
  /** Of the last entry. */
  term: number;
}

/**
 * The record that marks every entry of the log as committed, given the log's last file. etcd records a commit later
 * than it acknowledges the write, and `--force-new-cluster` discards all entries after the recorded one.
 */
export function commitWholeLog(name: string, file: Buffer): LogEnding {
  // The name has the index of the file's first entry.
  let last = { index: BigInt(`0x${name.slice(17, 33)}`) - 1n, term: 0n };
  let state = { term: 0n, vote: 0n, commit: 0n };
  let [offset, checksum] = [0, 0];
  for (const { fields, start, end } of framesOf(file)) {
    const [type, data] = [fields.get(1), dataOf(fields)];
    const stored = Number(fields.get(2) ?? 0);
    if (type === undefined || (type !== RECORD.checksum && stored !== crc32c(data, checksum))) {
      if (hasBlankSector(file, start, end)) break;
      throw damaged(name, start);
    }
    [offset, checksum] = [end, stored];
    const [first = 0n, second = 0n, third = 0n] = numbersOf(data);
    if (type === RECORD.entry) last = { term: second, index: third };
    if (type === RECORD.state) state = { term: first, vote: second, commit: third };
    // A leader's snapshot takes the place of the entries that it contradicts.
    if (type === RECORD.snapshot && second > last.term && last.term > 0n) last = { index: first, term: second };
  }
  // A damaged length would else hide all the entries after it.
  if (offset === 0 || file.subarray(offset + MAX_WRITE_BYTES).some(Boolean)) throw damaged(name, offset);
  // An entry is written just before the state that has its term.
  const term = larger(state.term, last.term);
  const data = messageFrom([term, term === state.term ? state.vote : 0n, larger(state.commit, last.index)]);
  const record = framed(messageFrom([RECORD.state, BigInt(crc32c(data, checksum)), data]));
  return { offset, record, term: Number(last.term || term) };
}

/** Ends at free space, or at a frame that is cut short. */
function* framesOf(file: Buffer): Generator<Frame> {
  for (let offset = 0; offset + FRAME_HEADER <= file.length; ) {
    const [start, length] = [offset + FRAME_HEADER, file.readUIntLE(offset, 6)];
    if (length === 0 || start + length > file.length) return;
    offset = start + length + (file.readUInt8(start - 1) & 7);
    yield { fields: fieldsOf(file.subarray(start, start + length)), start, end: offset };
  }
}

function framed(record: Buffer): Buffer {
  const padding = -record.length & 7;
  const header = Buffer.alloc(FRAME_HEADER);
  header.writeUIntLE(record.length, 0, 6);
  if (padding > 0) header.writeUInt8(0x80 | padding, 7);
  return Buffer.concat([header, record, Buffer.alloc(padding)]);
}

/** etcd's own sign of a write that a power cut tore, and that so was never acknowledged. */
function hasBlankSector(file: Buffer, start: number, end: number): boolean {
  for (let from = start; from < end; from += SECTOR - (from % SECTOR))
    if (!file.subarray(from, Math.min(end, from + SECTOR - (from % SECTOR))).some(Boolean)) return true;
  return false;
}

function dataOf(record: Fields): Buffer {
  const data = record.get(3);
  return Buffer.isBuffer(data) ? data : Buffer.alloc(0);
}

function numbersOf(message: Buffer): (bigint | undefined)[] {
  const fields = fieldsOf(message);
  return [1, 2, 3].map((number) => fields.get(number)).map((value) => (typeof value === 'bigint' ? value : undefined));
}

const larger = (a: bigint, b: bigint): bigint => (a > b ? a : b);

const damaged = (name: string, offset: number): GarboardError =>
  new GarboardError('log-damaged', "etcd's write-ahead log is damaged", { evidence: `${name}, at byte ${offset}` });
