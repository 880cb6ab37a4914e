import { Diagnostic } from '../../errors/diagnostic.ts';
import type { Shape } from '../../schema/shape.ts';
import { nearest } from '../../util/suggest.ts';
import { listed, quoted } from '../../util/words.ts';

export interface KnownKey {
  key: string;
  shape: Shape;
}

export interface UnknownKey {
  diagnostic: Diagnostic;
  /** The key that the user seems to have meant. */
  meant?: string;
}

/** The schema's spelling of a key, whatever its letter case. `parent` is the shape of its map. */
export function matchKey(written: string, parent: Shape): KnownKey | UnknownKey {
  const lowered = written.trim().toLowerCase();
  if (parent.additionalProperties) {
    if (parent.title !== 'map of flags')
      return { key: parent.exactKeys ? written.trim() : lowered, shape: parent.additionalProperties };
    // Kubernetes reads _ in a flag as -, so secure_port would otherwise slip past the reserved names.
    return { key: lowered.replaceAll('_', '-'), shape: parent.additionalProperties };
  }
  const properties = parent.properties ?? {};
  const known = Object.keys(properties);
  const match = known.find((key) => key.toLowerCase() === lowered);
  if (match) return { key: match, shape: properties[match] ?? {} };
  const message = `unknown key ${quoted(written)}`;
  const glued = known.find((key) => lowered.startsWith(`${key.toLowerCase()}:`));
  if (glued) return { diagnostic: new Diagnostic(message, `Put a plain space after "${glued}:".`), meant: glued };
  const meant = nearest(written, known);
  const fix = meant
    ? `Did you mean ${meant}?`
    : `Remove it, or move it. The valid keys here are ${listed(known, 'or')}.`;
  return { diagnostic: new Diagnostic(message, fix), meant };
}
