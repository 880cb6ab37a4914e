import type { Tunnel } from '../../../src/ssh/tunnel.ts';

/** Answers with these replies in order, and keeps what was asked. A body that is no string is sent as JSON. */
export function fakeTunnel(...replies: [status: number, body: unknown][]) {
  const requests: { line: string; body?: object; contentType?: string }[] = [];
  const tunnel: Tunnel = {
    label: 'the server on cp1',
    async send(method, path, body, contentType) {
      const reply = replies[requests.length];
      if (!reply) throw new Error(`no reply is left for ${method} ${path}`);
      requests.push({ line: `${method} ${path}`, body, contentType });
      return { status: reply[0], text: typeof reply[1] === 'string' ? reply[1] : JSON.stringify(reply[1]) };
    },
    receive: (path) => tunnel.send('GET', path),
    close() {},
  };
  return { tunnel, requests };
}
