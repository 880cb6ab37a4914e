import { type Document, parseDocument } from 'yaml';

/** Undefined for a text that is not YAML. The parser's own message could quote a key. */
export const yamlOf = (text = ''): unknown => valueOfDocument(parseDocument(text));

/** Undefined for one with an error, of which the parser would give the part that it could read. */
export function valueOfDocument(document: Document): unknown {
  if (document.errors.length > 0) return undefined;
  try {
    return document.toJS();
  } catch {
    // A bad alias shows only now.
    return undefined;
  }
}
