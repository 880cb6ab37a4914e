import * as z from 'zod';
import { perObject } from '../util/memo.ts';
import { siteSchema } from './site-schema.ts';

/** The part of JSON Schema that the site schema uses. */
export interface Shape {
  type?: string | string[];
  /** What kind of value this is, such as `path` or `version`. */
  title?: string;
  description?: string;
  enum?: string[];
  default?: unknown;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | false;
  /** The user chooses the keys, and their letter case counts. */
  exactKeys?: boolean;
  /** A single value stands for a map with only this key. */
  shorthand?: string;
  items?: Shape;
}

const shapeOf = perObject((schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }) as Shape);

/** The schema as plain data, for code that walks it. */
export const siteShape = (): Shape => shapeOf(siteSchema);

/** For reading a file, which uses few sections: each is worked out when it is first met. */
export function lazySiteShape(): Shape {
  const properties = {};
  for (const [key, section] of Object.entries(siteSchema.shape))
    Object.defineProperty(properties, key, { enumerable: true, get: () => shapeOf(section) });
  return { type: 'object', additionalProperties: false, properties };
}
