import { GarboardError, messageOf } from '../errors/error.ts';
import { unique } from '../util/lists.ts';
import type { StepFailure } from './graph.ts';

/** Many hosts tend to fail for one reason. */
const MAX_LOGS = 3;

/** Names every step that failed. Its code is that of the first. */
export class StepsFailed extends GarboardError {
  readonly failures: StepFailure[];

  constructor(failures: StepFailure[]) {
    const errors = failures.flatMap(({ error }) => (error instanceof GarboardError ? error : []));
    const [first] = errors;
    const idsWith = (message: string): string[] =>
      failures.filter(({ error }) => messageOf(error) === message).map(({ step }) => step.id);
    const messages = new Set(failures.map(({ error }) => messageOf(error)));
    const lines = [...messages].map((message) => `${idsWith(message).join(', ')}: ${message}`);
    const evidence = failures.flatMap(({ step, error }) =>
      error instanceof GarboardError && error.evidence ? `${step.id}:\n${error.evidence}` : [],
    );
    const isOne = failures.length === 1;
    super(
      first?.code ?? 'step-failed',
      isOne ? lines.join() : [`${failures.length} steps failed:`, ...lines].join('\n  '),
      {
        fix: unique(errors.flatMap(({ fix }) => fix ?? [])).join(' ') || undefined,
        evidence: isOne ? first?.evidence : evidence.slice(0, MAX_LOGS).join('\n\n') || undefined,
        exitCode: first?.exitCode,
        cause: failures[0]?.error,
      },
    );
    this.failures = failures;
  }
}
