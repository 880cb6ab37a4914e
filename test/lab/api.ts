import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parse } from 'yaml';
import type { TestLab } from './lab.ts';
import { eventually } from './process.ts';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

/** An outside client, by default with the credentials that `garboard kubeconfig` prints. */
export async function apiClient(lab: TestLab, kubeconfig?: string) {
  const config = parse(kubeconfig ?? (await lab.succeed('kubeconfig')).stdout);
  const decode = (data: string) => Buffer.from(data, 'base64');
  const ca = decode(config.clusters[0].cluster['certificate-authority-data']);
  const user = {
    cert: decode(config.users[0].user['client-certificate-data']),
    key: decode(config.users[0].user['client-key-data']),
  };

  function send(host: string, method: string, path: string, body?: object, credentials: object = user, limitMs = 5000) {
    return new Promise<{ status: number; body: string }>((resolve, reject) => {
      const options = {
        host: lab.ips[host],
        port: 6443,
        method,
        path,
        ca,
        ...credentials,
        agent: false,
        signal: AbortSignal.timeout(limitMs),
      };
      request({ ...options, headers: { 'content-type': 'application/json' } }, (response) => {
        text(response).then((all) => resolve({ status: response.statusCode ?? 0, body: all }), reject);
      })
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });
  }

  const write = async (host: string, name: string) =>
    (await send(host, 'POST', CONFIG_MAPS, { metadata: { name, labels: { from: 'test' } }, data: { name } })).status ===
    201;

  async function written(host: string): Promise<string[]> {
    const { items } = JSON.parse((await send(host, 'GET', `${CONFIG_MAPS}?labelSelector=from%3Dtest`)).body);
    return items.map((item: { data: { name: string } }) => item.data.name);
  }

  return { config, send, write, written };
}

/** Writes all the time, through whichever of the hosts takes it, and remembers what was acknowledged. */
export async function startWriter(lab: TestLab, hosts: string[]) {
  let api = await apiClient(lab);
  const acknowledged: string[] = [];
  const prefix = `write-${Date.now()}`;
  let [stopped, attempts, turn, failuresInARow, outages] = [false, 0, 0, 0, 0];
  const writing = (async () => {
    while (!stopped) {
      const name = `${prefix}-${attempts++}`;
      if (await api.write(hosts[turn % hosts.length], name).catch(() => false)) {
        acknowledged.push(name);
        failuresInARow = 0;
      } else {
        turn++;
        if (++failuresInARow === hosts.length) outages++;
      }
      await sleep(200);
    }
  })();

  return {
    /** In order. A test that restores a backup takes out what that may lose. */
    acknowledged,
    /** Takes new credentials, as a client must after a rotation of the CAs. */
    async logInAgain() {
      api = await apiClient(lab);
    },
    /** How often every one of the hosts, tried in turn, failed to take a write. */
    outages: () => outages,
    /** The API takes writes now, and has every one that it ever acknowledged. */
    async expectNothingLost(host: string) {
      const before = acknowledged.length;
      await eventually(async () => expect(acknowledged.length).toBeGreaterThan(before));
      const expected = [...acknowledged];
      const found = new Set(await eventually(() => api.written(host)));
      expect(expected.filter((name) => !found.has(name))).toEqual([]);
    },
    async stop() {
      stopped = true;
      await writing;
    },
  };
}
