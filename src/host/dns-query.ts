const ID = 0x6762;
const ADDRESS_IN_INTERNET = [0, 1, 0, 1];

/** A DNS query for the API's own Service, which every cluster has. In base64, as `inspect_dns` takes it. */
export function dnsQueryOf(domain: string): string {
  const header = Buffer.alloc(12);
  header.writeUInt16BE(ID);
  header.writeUInt16BE(1, 4);
  const labels = `kubernetes.default.svc.${domain}.`
    .split('.')
    .flatMap((label) => [label.length, ...Buffer.from(label)]);
  return Buffer.from([...header, ...labels, ...ADDRESS_IN_INTERNET]).toString('base64');
}

/** Whether the reply says that the name exists. It has no IPv4 address in a cluster of IPv6 alone. */
export function isDnsAnswer(reply: string): boolean {
  const bytes = Buffer.from(reply, 'base64');
  return bytes.length >= 4 && bytes.readUInt16BE() === ID && (bytes.readUInt8(3) & 0xf) === 0;
}
