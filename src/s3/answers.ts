export interface ListingPage {
  objects: { key: string; size: number }[];
  /** Asks for the next page. The last one has none. */
  token: string | undefined;
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** Reads an answer to ListObjectsV2. Whatever else answers with 200, such as a web console, must not pass for an empty bucket. */
export function readListingPage(xml: string): ListingPage {
  if (!xml.includes('</ListBucketResult>')) throw new Error('the answer is not a listing: check backup.s3.endpoint');
  const isTruncated = textsOf(xml, 'IsTruncated')[0] === 'true';
  const [token] = textsOf(xml, 'NextContinuationToken');
  if (isTruncated && !token) throw new Error('the listing is truncated, and names no next page');
  const objects = xml
    .split('<Contents>')
    .flatMap((entry) => textsOf(entry, 'Key').map((key) => ({ key, size: Number(textsOf(entry, 'Size')[0]) || 0 })));
  return { objects, token: isTruncated ? token : undefined };
}

/** Only the code: the rest of an answer may repeat the access key. */
export function describeRefusal(status: number, xml: string): string {
  const code = /<Code>([A-Za-z0-9]{1,64})</.exec(xml)?.[1];
  return code ? `HTTP ${status} ${code}` : `HTTP ${status}`;
}

export const isTransientStatus = (status: number): boolean => status >= 500 || status === 408 || status === 429;

const textsOf = (xml: string, element: string): string[] =>
  [...xml.matchAll(new RegExp(`<${element}>([^<]*)<`, 'g'))].map(([, text = '']) => unescaped(text));

const unescaped = (text: string): string =>
  text.replace(/&(?:#(\d+|x[\da-fA-F]+)|([a-z]+));/g, (whole, number: string | undefined, name: string) =>
    number ? String.fromCodePoint(Number(`0${number}`)) : (ENTITIES[name] ?? whole),
  );
