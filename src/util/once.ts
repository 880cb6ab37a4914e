/** Callers with the same key share one result. A failure is forgotten, so a later call tries again. */
export function once<T>(results: Map<string, Promise<T>>, key: string, work: () => Promise<T>): Promise<T> {
  const known = results.get(key);
  if (known) return known;
  const result = work();
  results.set(key, result);
  result.catch(() => results.delete(key));
  return result;
}
