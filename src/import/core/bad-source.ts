import { GarboardError } from '../../errors/error.ts';
import type { Place } from '../../errors/site-error.ts';
import { withReferences } from './placeholders.ts';

/** `where` is a place, or a path as the user gave it. */
export function badSource(where: Place | string, message: string, fix: string): GarboardError {
  const shown = typeof where === 'string' ? where : `${where.file}:${where.line}:${where.column}`;
  return new GarboardError('invalid-import', withReferences(`${shown}: ${message}`), { fix });
}
