import { EXIT, type ExitCode } from '../../errors/exit.ts';
import { type Diagnosis, diagnose } from '../../operations/diagnose.ts';
import { harmless, interruption, type Paint, painterFor, print, printJson, tell } from '../output/terminal.ts';
import { loadFrom, type SiteSource } from '../shared/site-source.ts';

const MAX_CHARACTERS = 300;

export async function diagnoseCommand(
  source: SiteSource,
  { output, json }: { output?: string; json?: boolean },
): Promise<ExitCode> {
  const signal = interruption();
  const loaded = await loadFrom(source, signal);
  tell('Reading the hosts');
  const diagnosis = await diagnose(loaded, { output, signal });
  if (json) printJson(diagnosis);
  else print(diagnosisText(diagnosis, painterFor(process.stdout)));
  return EXIT.done;
}

function diagnosisText({ archive, healthy, causes, problems, gaps }: Diagnosis, paint: Paint): string {
  const blocks = causes.map(({ message, evidence, next }) =>
    [
      `${paint('red', 'Likely cause:')} ${harmless(message)}`,
      ...(evidence
        ? [paint('dim', `  evidence: ${harmless(evidence).replaceAll('\n', ' ').slice(0, MAX_CHARACTERS)}`)]
        : []),
      `  next: ${harmless(next)}`,
    ].join('\n'),
  );
  const verdict = healthy ? 'The cluster is healthy, and no known fault was found.' : 'No known cause was found.';
  return [
    problems.map((problem) => `${paint('yellow', 'Problem:')} ${harmless(problem)}`).join('\n'),
    ...(blocks.length > 0 ? blocks : [verdict]),
    gaps.map((gap) => `${paint('yellow', 'Not collected:')} ${harmless(gap)}`).join('\n'),
    `Wrote ${archive}. Secrets are masked; names and addresses are not.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
