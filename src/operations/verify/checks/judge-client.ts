import { DENIED_PORT, LARGE_BYTES } from '../../../components/index.ts';
import { hostPort } from '../../../util/ip.ts';
import { type Check, failed, passed, type Verdict } from './check.ts';
import type { Target } from './targets.ts';

/** The exit status of a command that `timeout` has ended. */
const TIMED_OUT = 143;
const LARGE = `${LARGE_BYTES / 1024} KB`;

interface Answer {
  status: number;
  text: string;
}

export const greetingOf = (node: string): string => `probe on ${node}`;

/** Reads the output of `client.sh`. `ifAbsent` explains a request that is not in it. */
export function judgeClient(targets: Target[], output: string, ifAbsent: string): Check[] {
  const [, mtu] = /^mtu (\d+)$/m.exec(output) ?? [];
  const answers = new Map<string, Answer>();
  for (const [, request = '', status, text = ''] of output.matchAll(/^(\d+ [a-z]+) (\d+) ?(.*)$/gm))
    answers.set(request, { status: Number(status), text: text.trim() });

  return targets.flatMap(({ path, address, server, triesLarge, triesDenied }, number) => {
    const answerTo = (request: string): Answer => answers.get(`${number} ${request}`) ?? { status: -1, text: ifAbsent };
    const small = judgeSmall(answerTo('small'), server);
    // Where nothing passes, silence says nothing of the size or of the policy.
    const orUntried = (verdict: Verdict): Verdict =>
      small.ok ? verdict : failed('could not be tested, because a small request to this pod failed');
    const checks: Check[] = [{ ...path, ...small }];
    if (triesLarge)
      checks.push({
        ...path,
        kind: 'large-packets',
        ...orUntried(judgeLarge(answerTo('upload'), answerTo('download'), mtu)),
      });
    if (triesDenied) {
      const verdict = orUntried(judgeDenied(answerTo('denied')));
      checks.push({ ...path, kind: 'denied', address: hostPort(address, DENIED_PORT), ...verdict });
    }
    return checks;
  });
}

const wordsOf = ({ status, text }: Answer): string => (status !== TIMED_OUT && text) || 'no response';

function judgeSmall(answer: Answer, server?: string): Verdict {
  const isRight = server ? answer.text === greetingOf(server) : answer.text.startsWith(greetingOf(''));
  return { ok: answer.status === 0 && isRight, detail: wordsOf(answer) };
}

function judgeLarge(sent: Answer, received: Answer, mtu?: string): Verdict {
  const lost = Object.entries({ sending: sent, receiving: received }).filter(
    ([, { status, text }]) => status !== 0 || text !== String(LARGE_BYTES),
  );
  if (lost.length === 0) return passed(`${LARGE} sent and received`);
  const causes = lost.map(([way, answer]) => {
    if (answer.status === TIMED_OUT) return `${way} ${LARGE} timed out`;
    return `${way} ${LARGE} failed (${answer.status === 0 ? `${answer.text || 0} bytes arrived` : wordsOf(answer)})`;
  });
  const hint = lost.some(([, { status }]) => status === TIMED_OUT)
    ? `: the pod's MTU${mtu ? ` of ${mtu}` : ''} may be too large for the path between the Nodes (see network.mtu)`
    : '';
  return failed(`a small request passes, but ${causes.join(' and ')}${hint}`);
}

function judgeDenied(answer: Answer): Verdict {
  if (answer.status === TIMED_OUT && !answer.text.startsWith(greetingOf(''))) return passed('dropped');
  if (answer.status === 0 || answer.status === TIMED_OUT)
    return failed('the pod answered on a port that its NetworkPolicy does not allow');
  return failed(`expected the connection to be dropped, but got: ${wordsOf(answer)}`);
}
