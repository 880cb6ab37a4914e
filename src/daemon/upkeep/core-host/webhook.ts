import { request } from 'undici';
import { openDispatcher } from '../../../artifacts/upstream/dispatcher.ts';
import type { Webhook } from '../../../cluster/upkeep/settings.ts';
import { readTrustStore } from '../../core/trust-store.ts';

const LIMIT_MS = 8000;

/** No error repeats the URL, which is a secret. */
export async function post({ url, proxyVariables, trustStores }: Webhook, body: object): Promise<void> {
  // The dispatcher reads them, and nothing else in this process does.
  for (const name of Object.keys(process.env)) if (/^(https?|no)_proxy$/i.test(name)) delete process.env[name];
  Object.assign(process.env, proxyVariables);
  const dispatcher = await openDispatcher({ cas: await readTrustStore(trustStores) });
  const { origin, pathname, search, username, password } = new URL(url);
  const login = username && Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
  try {
    const { statusCode, body: answer } = await request(origin + pathname + search, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'user-agent': 'garboard',
        ...(login && { authorization: `Basic ${login}` }),
      },
      body: JSON.stringify(body),
      dispatcher,
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    await answer.dump();
    if (statusCode >= 300) throw new Error(`it answered ${statusCode}`);
  } finally {
    await dispatcher.destroy();
  }
}
