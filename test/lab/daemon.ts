import { expect } from 'vitest';
import type { TestLab } from './lab.ts';
import { eventually } from './process.ts';

const NODE = '/opt/garboard/nodejs/*/node';
const HEARD = '/var/tmp/heard';
const PORT = 9093;

const RECEIVER = `require('http').createServer(async (request, response) => {
  require('fs').appendFileSync('${HEARD}', (await require('stream/consumers').text(request)) + '\\n');
  response.end();
}).listen(${PORT})`;

export const webhookOn = (lab: TestLab, host: string) => `http://${lab.ips[host]}:${PORT}/api/v2/alerts`;

/** A webhook on a host of the cluster, which keeps the body of every request. */
export async function startReceiver(lab: TestLab, host: string) {
  await lab.ssh(
    host,
    `: > ${HEARD}; cat > /root/receiver.cjs <<'END'\n${RECEIVER}\nEND\nsystemd-run --quiet ${NODE} /root/receiver.cjs`,
  );
  const bodies = async () =>
    (await lab.ssh(host, `cat ${HEARD}`))
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  /** As `+Name subject` and `-Name subject`, from Alertmanager's format. */
  const alerts = async (): Promise<string[]> =>
    (await bodies())
      .filter(Array.isArray)
      .flat()
      .map(({ labels, endsAt }) =>
        `${endsAt ? '-' : '+'}${labels.alertname} ${labels.host ?? labels.alarm ?? ''}`.trim(),
      );
  const lines = async (): Promise<string[]> => (await bodies()).flatMap(({ text }) => text?.split('\n') ?? []);
  return {
    alerts,
    lines,
    hears: (...expected: string[]) =>
      eventually(async () => expect(await alerts()).toEqual(expect.arrayContaining(expected))),
  };
}

/** Has a host take every certificate for one that ends now. */
export const makeDue = (lab: TestLab, host: string) =>
  lab.ssh(host, `sed -i -E "s/\\t[0-9]{13}$/\\t$(($(date +%s) + 100))000/" /var/lib/garboard/files`);

/** Calls a core host's daemon from a host, with a certificate and key that it has. Returns the status and the answer. */
export async function askDaemon(lab: TestLab, from: string, to: string, path: string, body: object, pem = 'host.pem') {
  const said = await lab.ssh(
    from,
    `curl -sk --max-time 20 --cert /etc/kubernetes/pki/${pem} -w '\\n%{http_code}' --data-binary @- 'https://${lab.ips[to]}:7451${path}' <<'END'\n${JSON.stringify(body)}\nEND`,
  );
  const lines = said.split('\n');
  return { status: Number(lines.pop()), text: lines.join('\n') };
}
