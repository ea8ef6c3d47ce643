import { unescape as unescapeUrl } from 'node:querystring';
import { z } from 'zod';
import { DROPPED_KEYWORDS } from '../../core/tools/arguments.ts';
import type { ToolSpec } from '../../core/tools/tool.ts';

export const jsonObject = z.record(z.string(), z.unknown());
export type JsonObject = z.infer<typeof jsonObject>;
type Schema = JsonObject;

const BRANCHES = ['allOf', 'anyOf', 'oneOf'];
const HOLD_ONE_SCHEMA = ['additionalProperties', 'propertyNames', 'contains', 'not', 'if', 'then', 'else'];
const HOLD_SCHEMAS = [...BRANCHES, ...HOLD_ONE_SCHEMA, 'items', 'prefixItems'];
const HOLD_NAMED_SCHEMAS = ['properties', 'patternProperties', '$defs', 'definitions'];
/** Anthropic refuses a whole request if one argument's name does not match this. */
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;
/** A schema that is nested deeper than this takes any value from there on. */
const MAX_DEPTH = 32;

const subschema = z.union([jsonObject, z.boolean()]);
const typeName = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);
const isUnique = (items: unknown[]): boolean => new Set(items).size === items.length;

/** The keywords that hango knows, each with the form that its value must have. */
const KEYWORD_VALUES = new Map<string, z.ZodType>(
  (
    [
      [['type'], z.union([typeName, z.array(typeName).min(1).refine(isUnique)])],
      [['required'], z.array(z.string()).refine(isUnique)],
      [['title', 'description', 'pattern', 'format', '$ref'], z.string()],
      [['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'], z.number()],
      [['multipleOf'], z.number().positive()],
      [['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'], z.int().min(0)],
      [['uniqueItems'], z.boolean()],
      [['const', 'default'], z.unknown()],
      [['enum', 'prefixItems', ...BRANCHES], z.array(z.unknown()).min(1)],
      [['items'], z.union([subschema, z.array(z.unknown()).min(1)])],
      [HOLD_ONE_SCHEMA, subschema],
      [HOLD_NAMED_SCHEMAS, jsonObject],
    ] as const
  ).flatMap(([keywords, form]) => keywords.map((keyword) => [keyword, form] as const)),
);

/**
 * Moves malformed keywords into the description. One such keyword would make a provider refuse the whole request, and
 * the validator refuse every call.
 */
export function repairedSchema(original: Schema): Schema & { type: 'object' } {
  const repaired = rewrite(original, (schema) =>
    moveToNotes(schema, (keyword, value) =>
      keyword === '$ref' && String(value).startsWith('#/')
        ? !pointsInto(original, value)
        : KEYWORD_VALUES.get(keyword)?.safeParse(value).success === false,
    ),
  );
  return { ...repaired, type: 'object' };
}

/** Rewrites a schema as one plain object, which every provider takes. What it removes goes into descriptions. */
export function acceptableSchema(original: Schema): ToolSpec['inputSchema'] {
  const root = rewrite(original, simplify);
  const { allOf: _all, anyOf: _any, oneOf: _one, not: _not, enum: _enum, ...top } = resolved(root, root);
  const mandatory = withBranches(root, root, ['allOf']);
  const choices = new Map<string, Map<string, unknown>>();
  for (const part of withBranches(root, root, BRANCHES))
    for (const [name, schema] of Object.entries(asSchema(part.properties)))
      choices.set(name, (choices.get(name) ?? new Map<string, unknown>()).set(JSON.stringify(schema), schema));
  const all = [...choices].map(([name, forms]) => {
    const each = [...forms.values()];
    return [name, each.length > 1 ? { anyOf: each } : each[0]] as const;
  });
  const badlyNamed = all.filter(([name]) => !ARGUMENT_NAME.test(name));
  const notes = [
    ...mandatory.flatMap(({ anyOf, oneOf }) => [anyOf, oneOf].flatMap((options) => describeOptions(root, options))),
    ...(badlyNamed.length > 0 ? [`more arguments: ${JSON.stringify(Object.fromEntries(badlyNamed))}`] : []),
  ];
  const flat = {
    ...top,
    ...(badlyNamed.length > 0 && { additionalProperties: true }),
    ...(notes.length > 0 && { description: withNotes(top, notes) }),
    properties: Object.fromEntries(all.filter(([name]) => ARGUMENT_NAME.test(name))),
    required: [...new Set(mandatory.flatMap(requiredBy))].filter((name) => ARGUMENT_NAME.test(name)),
  };
  // A reference may point to another document, or into a branch that has just been merged away.
  const linked = rewrite(flat, (schema) =>
    moveToNotes(schema, (keyword, value) => keyword === '$ref' && !pointsInto(flat, value)),
  );
  return { ...linked, type: 'object' };
}

/** `schema` and, at any depth, its branches under `keywords`, each once. */
function withBranches(root: Schema, schema: Schema, keywords: string[], seen = new Set<unknown>()): Schema[] {
  if (seen.has(schema.$ref ?? schema)) return [];
  seen.add(schema.$ref ?? schema);
  const whole = resolved(root, schema);
  const branches = keywords.flatMap((keyword) => whole[keyword] ?? []);
  return [...branches.flatMap((branch) => withBranches(root, asSchema(branch), keywords, seen)), whole];
}

/** Says which arguments go together, since merging the options into one object loses that. */
function describeOptions(root: Schema, options: unknown): string[] {
  if (!Array.isArray(options)) return [];
  const groups = new Set(options.map((option) => requiredBy(resolved(root, asSchema(option))).join(' and ')));
  return groups.size > 1 && !groups.has('') ? [`give either ${[...groups].join(' or ')}`] : [];
}

function requiredBy({ required }: Schema): string[] {
  return Array.isArray(required) ? required.map(String) : [];
}

/** Merges into `schema` the part of `root` that its `$ref` points to. */
function resolved(root: Schema, { $ref, ...schema }: Schema): Schema {
  const { $ref: _, ...target } = asSchema(targetOf(root, $ref));
  return { ...schema, ...target };
}

function pointsInto(root: Schema, reference: unknown): boolean {
  return subschema.safeParse(targetOf(root, reference)).success;
}

/** Follows a reference such as `#/$defs/room`. */
function targetOf(root: Schema, reference: unknown): unknown {
  const [start, ...steps] = String(reference).split('/');
  if (start !== '#') return undefined;
  return steps
    .map((step) => unescapeUrl(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<unknown>((node, step) => asSchema(node)[step], root);
}

function simplify(original: Schema): Schema {
  const { $schema: _, $id: _id, ...rest } = original;
  const schema = moveToNotes(rest, (keyword) => DROPPED_KEYWORDS.includes(keyword) || !KEYWORD_VALUES.has(keyword));
  // Anthropic refuses the older drafts' list of `items`, and OpenAI wants every array to have `items`.
  if (Array.isArray(schema.items)) schema.items = { anyOf: schema.items };
  if ([schema.type].flat().includes('array')) schema.items ??= {};
  return schema;
}

/** Applies `change` to a schema and to those within it, but not to a map of properties, whose keys are no keywords. */
function rewrite(original: Schema, change: (schema: Schema) => Schema, depth = 0): Schema {
  const schema = { ...change(original) };
  const inner = (node: unknown): unknown => {
    if (typeof node === 'boolean') return node;
    if (node === null || depth >= MAX_DEPTH) return {};
    const isSchema = jsonObject.safeParse(node).success;
    return isSchema ? rewrite(asSchema(node), change, depth + 1) : { description: JSON.stringify(node) };
  };
  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLD_SCHEMAS.includes(keyword)) schema[keyword] = Array.isArray(value) ? value.map(inner) : inner(value);
    if (HOLD_NAMED_SCHEMAS.includes(keyword))
      schema[keyword] = Object.fromEntries(Object.entries(asSchema(value)).map(([name, each]) => [name, inner(each)]));
  }
  return schema;
}

/** Takes the chosen keywords out of a schema, and quotes them in its description. */
function moveToNotes(schema: Schema, isChosen: (keyword: string, value: unknown) => boolean): Schema {
  const kept: Schema = {};
  const notes: string[] = [];
  for (const [keyword, value] of Object.entries(schema)) {
    if (!isChosen(keyword, value)) kept[keyword] = value;
    else if (value !== null) notes.push(`${keyword}: ${JSON.stringify(value)}`);
  }
  return notes.length > 0 ? { ...kept, description: withNotes(kept, notes) } : kept;
}

function withNotes({ description }: Schema, notes: string[]): string {
  return `${typeof description === 'string' ? description : ''} (${notes.join(', ')})`.trim();
}

function asSchema(node: unknown): Schema {
  return typeof node === 'object' && node !== null ? (node as Schema) : {};
}
