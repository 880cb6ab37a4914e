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

export function remembered<Key, Value>(values: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = values.get(key);
  if (value === undefined) values.set(key, (value = make()));
  return value;
}
