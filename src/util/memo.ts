import { sameItems } from './compare.ts';

const MAX_REMEMBERED = 4096;

interface Branch<Result> {
  next?: Map<unknown, Branch<Result>>;
  result?: Result;
}

/**
 * For a pure function of JSON values: a forecast asks the same questions in every round. Results are shared. A text
 * is its own key, since escaping it would take longer than all else, so no parameter may be either text or object.
 */
export function memoized<Inputs extends unknown[], Result>(
  compute: (...inputs: Inputs) => Result,
): (...inputs: Inputs) => Result {
  let root: Branch<Result> = {};
  let size = 0;
  return (...inputs) => {
    if (size > MAX_REMEMBERED) [root, size] = [{}, 0];
    let branch = root;
    for (const input of inputs)
      branch = remembered((branch.next ??= new Map()), typeof input === 'object' ? JSON.stringify(input) : input, leaf);
    if (branch.result === undefined) size++;
    return (branch.result ??= compute(...inputs));
  };
}

const leaf = <Result>(): Branch<Result> => ({ next: undefined, result: undefined });

/** For a pure function of an object that is never changed, such as a site. */
export function perObject<Input extends object, Result>(compute: (input: Input) => Result): (input: Input) => Result {
  const known = new WeakMap<Input, Result>();
  return (input) => {
    let result = known.get(input);
    if (result === undefined) known.set(input, (result = compute(input)));
    return result;
  };
}

/**
 * For a pure function of an object that is never changed, such as a host that no round touches, and of further inputs.
 * It keeps each object's last result, for as long as those inputs are the very same.
 */
export function lastPerObject<Key extends object, Inputs extends unknown[], Result>(
  compute: (key: Key, ...inputs: Inputs) => Result,
): (key: Key, ...inputs: Inputs) => Result {
  const known = new WeakMap<Key, { inputs: Inputs; result: Result }>();
  return (key, ...inputs) => {
    let last = known.get(key);
    if (!last || !sameItems(last.inputs, inputs)) known.set(key, (last = { inputs, result: compute(key, ...inputs) }));
    return last.result;
  };
}

export function remembered<Key, Value>(values: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = values.get(key);
  if (value === undefined) values.set(key, (value = make()));
  return value;
}
