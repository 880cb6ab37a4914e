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

export function readUploadId(xml: string): string {
  const [id] = textsOf(xml, 'UploadId');
  if (!id) throw new Error('the answer names no upload: check backup.s3.endpoint');
  return id;
}

export interface Refusal {
  /** Of the answer, only the code and the region: the rest may repeat the access key. */
  message: string;
  isTransient: boolean;
  /** By the server's clock, if the request's time was too far from that. */
  serverTime?: number;
}

/** These pass, though their status is 400 or 409. */
const TRANSIENT_CODES = ['RequestTimeout', 'BadDigest', 'OperationAborted'];
const WRONG_REGION_CODES = ['PermanentRedirect', 'TemporaryRedirect', 'AuthorizationHeaderMalformed'];

/** S3 sends the status of a slow request first, so a failure may come with 200. */
export const isErrorDocument = (xml: string): boolean => /^\s*(<\?xml[^>]*>\s*)?<Error[\s>]/.test(xml);

export function readRefusal(status: number, headers: Record<string, unknown>, xml: string): Refusal {
  const code = /<Code>([A-Za-z0-9]{1,64})</.exec(xml)?.[1] ?? '';
  const region = [headers['x-amz-bucket-region'], ...textsOf(xml, 'Region')].find(
    (text): text is string => typeof text === 'string' && /^[\w-]{1,64}$/.test(text),
  );
  const place = region && WRONG_REGION_CODES.includes(code) ? ` (the bucket is in the region ${region})` : '';
  const serverTime = (code === 'RequestTimeTooSkewed' && Date.parse(String(headers.date))) || undefined;
  const isBusy = status < 300 || status >= 500 || status === 408 || status === 429;
  return {
    message: `HTTP ${status} ${code}`.trimEnd() + place,
    isTransient: isBusy || TRANSIENT_CODES.includes(code) || serverTime !== undefined,
    serverTime,
  };
}

const textsOf = (xml: string, element: string): string[] =>
  [...xml.matchAll(new RegExp(`<${element}>([^<]*)<`, 'g'))].map(([, text = '']) => unescaped(text));

const unescaped = (text: string): string =>
  text.replace(/&(?:#(\d+|x[\da-fA-F]+)|([a-z]+));/g, (whole, number: string | undefined, name: string) =>
    number ? String.fromCodePoint(Number(`0${number}`)) : (ENTITIES[name] ?? whole),
  );
