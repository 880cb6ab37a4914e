import { overlap } from '../../../util/ip.ts';
import { listed } from '../../../util/words.ts';
import { failed, passed, skipped, type Verdict } from './check.ts';

/** What Go says when the far end answers a TLS handshake with plain HTTP, as busybox does. */
const PLAIN_ANSWER = /server gave HTTP response to HTTPS client|first record does not look like a TLS handshake/;

/** `error` is the API server's answer to the dry run, which only the webhook can have refused. */
export function judgeWebhook(error: string | undefined): Verdict {
  if (error === undefined) return failed('the API server did not call the webhook');
  const [, cause] =
    /failed calling webhook "verify\.garboard\.invalid": (?:failed to call webhook: )?(.*)/s.exec(error) ?? [];
  return cause && PLAIN_ANSWER.test(cause) ? passed('a pod answered through the Service') : failed(cause ?? error);
}

/** `addresses` are each Node's own. A pod's request cannot tell, since kube-proxy forwards it on the pod's Node. */
export function judgeHolders(address: string, addresses: Record<string, string[]>): Verdict {
  const holders = Object.keys(addresses).filter((node) => addresses[node]?.some((own) => overlap(own, address)));
  if (holders.length === 1) return passed(`held by ${holders[0]}`);
  return failed(holders.length === 0 ? 'no Node holds the address' : `held by ${listed(holders, 'and')} at once`);
}

export interface Warning {
  reason?: string;
  message?: string;
}

/** For a LoadBalancer Service that has no address. */
export function judgePending(warnings: Warning[]): Verdict {
  const exhausted = warnings.find(({ reason }) => reason === 'AddressPoolExhausted' || reason === 'TooManyAddresses');
  if (exhausted) return skipped(exhausted.message ?? 'the pool has no free address');
  return failed(['the Service was given no address', warnings.at(-1)?.message].filter(Boolean).join(': '));
}
