export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undefined for anything else. The parser's own message would quote the text, which may be a key. */
export function jsonOf(text = ''): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** As garboard's JSON files have it. Digests on hosts depend on this form. */
export const jsonText = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Maps merge at every depth, so that nothing is lost that `over` does not name. */
export function merged(under: unknown, over: unknown): unknown {
  if (!isMap(under) || !isMap(over)) return over;
  const changed = Object.entries(over).map(([name, value]) => [
    name,
    merged(Object.hasOwn(under, name) ? under[name] : undefined, value),
  ]);
  return { ...under, ...Object.fromEntries(changed) };
}
