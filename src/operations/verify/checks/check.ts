export interface Check {
  /** The node of the pod that asked, or the host of the API server that did. */
  from: string;
  kind:
    | 'node'
    | 'pod'
    | 'large-packets'
    | 'service'
    | 'dns'
    | 'node-port'
    | 'host-port'
    | 'load-balancer'
    | 'load-balancer-holder'
    | 'denied'
    | 'readiness'
    | 'logs'
    | 'exec'
    | 'webhook';
  /** A node's name, the Service's address, or its DNS name. Empty where a whole path was not tried, as is `from`. */
  to: string;
  /** The address and port that were asked, where `to` is a node. */
  address?: string;
  ok: boolean;
  /** The site does not provide this path. It is `ok` then. */
  skipped?: true;
  /** What answered, or the error, or why it was skipped. */
  detail: string;
}

export type Path = Pick<Check, 'from' | 'kind' | 'to' | 'address'>;
export type Verdict = Pick<Check, 'ok' | 'skipped' | 'detail'>;

export const passed = (detail: string): Verdict => ({ ok: true, detail });
export const failed = (detail: string): Verdict => ({ ok: false, detail });
export const skipped = (detail: string): Verdict => ({ ok: true, skipped: true, detail });

/** One check in the place of all of a kind. */
export const wholePath = (kind: Check['kind'], verdict: Verdict): Check => ({ from: '', kind, to: '', ...verdict });
