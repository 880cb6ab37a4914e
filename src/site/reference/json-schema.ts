import { type Shape, siteShape } from '../../schema/shape.ts';

const VARIABLE = { type: 'string', pattern: String.raw`\$\{[A-Za-z_]` };
const SECRET_SOURCES = ['file', 'command'].map((key) => ({
  type: 'object',
  properties: { [key]: { type: 'string' } },
  required: [key],
  additionalProperties: false,
}));

/** For editors. It describes one complete file: an overlay by itself lacks the required keys. */
export function siteJsonSchema(): object {
  const shape = siteShape();
  return {
    ...withVariables(shape),
    // Pools can take their place.
    required: shape.required?.filter((key) => key !== 'hosts'),
    title: 'garboard site file',
  };
}

/** An editor sees `${PORT}` where the loader sees a number. */
function withVariables(shape: Shape): object {
  const { shorthand, ...map } = shape;
  if (shorthand) return { anyOf: [{ type: 'string' }, withVariables(map)] };
  const { properties, items, description, default: fallback, ...rest } = shape;
  if (properties) {
    const entries = Object.entries(properties).map(([key, child]) => [key, withVariables(child)]);
    return { ...shape, properties: Object.fromEntries(entries) };
  }
  if (shape.additionalProperties) {
    // Which keys are allowed, and whether their case counts, is the loader's to say.
    const { exactKeys: _exact, ...plain } = shape;
    return { ...plain, additionalProperties: withVariables(shape.additionalProperties) };
  }
  if (shape.title === 'secret') return { ...(description && { description }), anyOf: [rest, ...SECRET_SOURCES] };
  if (items) return { ...shape, items: withVariables(items) };
  if (!shape.enum && shape.type !== 'integer' && shape.type !== 'boolean') return shape;
  return {
    ...(description && { description }),
    ...('default' in shape && { default: fallback }),
    anyOf: [rest, VARIABLE],
  };
}
