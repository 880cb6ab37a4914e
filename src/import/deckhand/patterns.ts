import { createContext, Script } from 'node:vm';
import { badSource } from '../core/bad-source.ts';
import { checkedSize, type Data } from '../core/data.ts';

const MAX_MILLISECONDS = 2000;
const CALL = new Script('work()');

/** Runs the documents' regular expressions. One that backtracks could take years, so all share a time limit. */
export class Patterns {
  readonly #context = createContext({});
  #spent = 0;

  search(pattern: Data, text: string): RegExpExecArray | null {
    return this.#run(pattern, (expression) => expression.exec(text));
  }

  replace(pattern: Data, text: string, replacement: string): string {
    let size = text.length;
    return this.#run(pattern, (expression) =>
      text.replace(expression, () => {
        size = checkedSize(size + replacement.length, pattern.place);
        return replacement;
      }),
    );
  }

  #run<Result>({ text, place }: Data, work: (expression: RegExp) => Result): Result {
    let expression: RegExp;
    try {
      expression = new RegExp(text.replaceAll('(?P<', '(?<'), 'g');
    } catch {
      throw badSource(
        place,
        'this pattern is not a regular expression that garboard can parse',
        'Write it more simply.',
      );
    }
    if (/^[\w-]{0,200}$/.test(text)) return work(expression);
    const started = performance.now();
    this.#context.work = () => work(expression);
    try {
      const timeout = Math.max(Math.ceil(MAX_MILLISECONDS - this.#spent), 1);
      return CALL.runInContext(this.#context, { timeout }) as Result;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      const message = `the patterns take longer than the limit of ${MAX_MILLISECONDS / 1000} s`;
      throw badSource(place, message, 'Write this one without a repetition inside a repetition.');
    } finally {
      this.#spent += performance.now() - started;
    }
  }
}
