import { ERRORS } from './codes.ts';
import { EXIT } from './exit.ts';

const INTRODUCTION = `Every error and refusal has a code. On the terminal it is the last line, \`code: NAME\`. With \`--json\` it is \`code\`, in
\`error\` or in each of \`refusals\`. The library's \`GarboardError\` has it as \`code\`, and [the join service](serve.md) as
\`details.errorType\`. A code is never removed and never changes its meaning, but a message may be reworded, so scripts
should match on the code.

The message has the details of your case, and its \`fix:\` line is more exact than this page. Where a code has several
[exit codes](commands.md#exit-codes), the usual one comes first. A refusal in a plan always exits 4. \`backup verify\`,
\`backup site\` and \`bundle verify\` exit 1 for a file that fails a check.

The likely causes that \`diagnose\` prints have [their own codes](runbooks/diagnose.md#diagnose).`;

/** The whole of docs/errors.md. */
export function errorReference(): string {
  const rows = Object.entries(ERRORS).map(
    ([code, { exit, cause, fix }]) =>
      `| \`${code}\` | ${exit.map((name) => EXIT[name]).join(', ')} | ${cause} | ${fix} |`,
  );
  const blocks = [
    '<!-- Generated from src/errors/codes.ts. To refresh: npx vitest run --project unit test/unit/project/errors.test.ts -u -->',
    '# Error codes',
    INTRODUCTION,
    ['| Code | Exit code | Cause | What to do |', '|---|---|---|---|', ...rows].join('\n'),
  ];
  return `${blocks.join('\n\n')}\n`;
}
