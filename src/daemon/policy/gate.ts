import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { CNI_GATE_SOCKET } from '../../cluster/daemon/network-daemon.ts';
import { messageOf } from '../../errors/error.ts';
import { type Attachment, attachmentOf, type CniResult } from '../cni/attachments.ts';

/** The CNI specification's "try again later". */
const TRY_LATER = 11;

/** The other end of `components/network/cni-gate.sh`. It passes the result of the plug-ins before it on, once the pod is admitted. */
export async function openGate(admit: (attachment: Attachment) => Promise<void>): Promise<void> {
  async function answer(request: IncomingMessage): Promise<object> {
    const { prevResult = {} } = (await json(request)) as { prevResult?: CniResult };
    const args = String(request.headers['cni-args']).split(';');
    const attachment = attachmentOf(
      args.map((each) => each.split('=')),
      prevResult,
    );
    if (!attachment) throw new Error('the pod has no link to the bridge');
    await admit(attachment);
    return prevResult;
  }

  rmSync(CNI_GATE_SOCKET, { force: true });
  const server = createServer((request, response) => {
    answer(request).then(
      (result) => response.end(JSON.stringify(result)),
      (error: unknown) => {
        const msg = `the pod must wait until its NetworkPolicies are loaded: ${messageOf(error)}`;
        response.writeHead(409).end(JSON.stringify({ cniVersion: '1.0.0', code: TRY_LATER, msg }));
      },
    );
  });
  await once(server.listen(CNI_GATE_SOCKET), 'listening');
}
