import type { ToolSpec } from '../../runs/tool.ts';

type Schema = Record<string, unknown>;

/** Some models refuse schema keywords beyond the basic ones. The arguments are checked in full all the same. */
export const DROPPED_KEYWORDS = [
  'pattern',
  'format',
  'minLength',
  'maxLength',
  'minimum',
  'maximum',
  'maxItems',
  'default',
];

const BRANCHES = ['allOf', 'anyOf', 'oneOf'];
const HOLD_SCHEMAS = [...BRANCHES, 'items', 'prefixItems', 'additionalProperties', 'not', 'if', 'then', 'else'];
const HOLD_NAMED_SCHEMAS = ['properties', 'patternProperties', '$defs', 'definitions'];
/** Anthropic refuses a whole request for one argument that is named otherwise. */
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;

/** A server's schema as every provider takes it: one plain object at the top. What has to go is said in words. */
export function acceptableSchema(original: Schema): ToolSpec['inputSchema'] {
  const root = asSchema(simplify(original));
  const { allOf, anyOf, oneOf, not: _not, enum: _enum, ...top } = resolved(root, root);
  const [musts = [], ...options] = [allOf, anyOf, oneOf].map((branches) =>
    [branches].flat().map((branch) => resolved(root, asSchema(branch))),
  );
  const parts = [...musts, ...options.flat(), top];
  const choices = new Map<string, unknown[]>();
  for (const [name, schema] of parts.flatMap((part) => Object.entries(asSchema(part.properties))))
    choices.set(name, [...(choices.get(name) ?? []), schema]);
  const all = [...choices].map(([name, each]) => [name, each.length > 1 ? { anyOf: each } : each[0]] as const);
  const odd = all.filter(([name]) => !ARGUMENT_NAME.test(name));
  const demanded = [...musts, top].flatMap(({ required }) => (Array.isArray(required) ? required.map(String) : []));
  const required = [...new Set(demanded)].filter((name) => ARGUMENT_NAME.test(name));
  return {
    ...top,
    ...(odd.length > 0 && {
      additionalProperties: true,
      description: withNotes(top, [`more arguments: ${JSON.stringify(Object.fromEntries(odd))}`]),
    }),
    type: 'object',
    properties: Object.fromEntries(all.filter(([name]) => ARGUMENT_NAME.test(name))),
    required,
  };
}

/** `schema` with what its `$ref` names in `root`. */
function resolved(root: Schema, { $ref, ...schema }: Schema): Schema {
  const [, group = '', name = ''] = /^#\/(\$defs|definitions)\/(.+)$/.exec(String($ref)) ?? [];
  const { $ref: _, ...target } = asSchema(asSchema(root[group])[name]);
  return { ...schema, ...target };
}

/** Goes only where schemas are, so that a property called `format` or `pattern` stays. */
function simplify(node: unknown): unknown {
  if (Array.isArray(node)) return node.map(simplify);
  if (typeof node !== 'object' || node === null) return node;
  const { $schema: _, $id: _id, ...schema } = asSchema(node);
  const dropped = DROPPED_KEYWORDS.filter((keyword) => keyword in schema);
  const notes = dropped.map((keyword) => `${keyword}: ${JSON.stringify(schema[keyword])}`);
  if (notes.length > 0) schema.description = withNotes(schema, notes);
  for (const keyword of dropped) delete schema[keyword];
  for (const keyword of HOLD_SCHEMAS) if (keyword in schema) schema[keyword] = simplify(schema[keyword]);
  for (const keyword of HOLD_NAMED_SCHEMAS.filter((each) => each in schema)) {
    const named = Object.entries(asSchema(schema[keyword]));
    schema[keyword] = Object.fromEntries(named.map(([name, each]) => [name, simplify(each)]));
  }
  // Forms of older drafts, which Anthropic refuses; and OpenAI wants every array to have `items`.
  for (const keyword of ['required', 'exclusiveMinimum', 'exclusiveMaximum'])
    if (typeof schema[keyword] === 'boolean') delete schema[keyword];
  if (Array.isArray(schema.items)) schema.items = { anyOf: schema.items };
  if (schema.type === 'array') schema.items ??= {};
  return schema;
}

function withNotes({ description }: Schema, notes: string[]): string {
  return `${typeof description === 'string' ? description : ''} (${notes.join(', ')})`.trim();
}

function asSchema(node: unknown): Schema {
  return typeof node === 'object' && node !== null ? (node as Schema) : {};
}
