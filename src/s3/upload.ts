import { stat } from 'node:fs/promises';
import { GIBIBYTE } from '../util/bytes.ts';
import { readUploadId } from './answers.ts';
import { fileBody, textBody } from './body.ts';
import { ask, type S3Access } from './request.ts';

/** S3 takes at most 5 GB in a request. Smaller parts would let more backups leave some behind when a run is killed. */
const PART_BYTES = 4 * GIBIBYTE;

/** In one request if it fits. The object appears only once it is whole. */
export async function uploadFile(access: S3Access, url: string, path: string, partBytes = PART_BYTES): Promise<void> {
  const { size } = await stat(path);
  const put = async (to: string, start: number): Promise<string> =>
    (await ask(access, { method: 'PUT', url: to, body: await fileBody(path, start, partBytes) })).etag;
  if (size <= partBytes) {
    await put(url, 0);
    return;
  }

  const id = readUploadId((await ask(access, { method: 'POST', url: `${url}?uploads=` })).text);
  const upload = `${url}?uploadId=${encodeURIComponent(id)}`;
  try {
    let parts = '';
    for (let number = 1; (number - 1) * partBytes < size; number++) {
      const etag = await put(`${upload}&partNumber=${number}`, (number - 1) * partBytes);
      parts += `<Part><PartNumber>${number}</PartNumber><ETag>${etag}</ETag></Part>`;
    }
    const body = await textBody(`<CompleteMultipartUpload>${parts}</CompleteMultipartUpload>`);
    const { text } = await ask(access, { method: 'POST', url: upload, body });
    if (!text.includes('</CompleteMultipartUploadResult>')) throw new Error('the server did not confirm the upload');
  } catch (error) {
    // The parts are in no listing, and would be billed for ever.
    await ask(access, { method: 'DELETE', url: upload }).catch(() => {});
    throw error;
  }
}
