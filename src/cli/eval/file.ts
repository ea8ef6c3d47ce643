import { readFile } from 'node:fs/promises';
import { isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { codeOf, HangoError, messageOf } from '../../platform/errors.ts';
import { oneLine } from '../support/terminal.ts';

const LONGEST_INPUT = 500_000;

const text = z.string('must be text').regex(/\S/, 'must not be empty');
const input = text.max(LONGEST_INPUT, `must have at most ${LONGEST_INPUT} characters`);

const pattern = text.transform((source, context) => {
  try {
    return new RegExp(source.normalize(), 'iu');
  } catch (error) {
    context.addIssue(`is not a pattern (${messageOf(error)})`);
    return z.NEVER;
  }
});

const expectation = z
  .strictObject(
    {
      text: text.optional(),
      pattern: pattern.optional(),
      tool: text.optional(),
      arguments: z.record(z.string(), z.unknown(), "must map the arguments' names to values").optional(),
    },
    'must hold text, pattern or tool',
  )
  .refine(({ text, pattern, tool }) => text ?? pattern ?? tool, 'must hold text, pattern or tool')
  .refine((given) => !given.arguments || given.tool, 'has arguments, so it must name their tool');

const evalCase = z
  .strictObject(
    {
      name: text.optional(),
      input: input.optional(),
      turns: z.array(input, 'must be a list of messages').min(1, 'must not be empty').optional(),
      expect: expectation,
    },
    'must hold input or turns, and expect',
  )
  .refine(({ input, turns }) => !input !== !turns, 'must hold either input or turns')
  .transform(({ name, input = '', turns = [input], expect }) => ({
    name: name ?? oneLine(turns.join(' / '), 40),
    turns,
    expect,
  }));

const evalFile = z.strictObject(
  { cases: z.array(evalCase, 'must be a list of cases').min(1, 'must not be empty') },
  'must hold `cases:` and a list of them',
);

export type Expectation = z.infer<typeof expectation>;
export type EvalCase = z.infer<typeof evalCase>;

/** Throws `invalid_cases` with the line and cause of every mistake. */
export async function readCases(file: string): Promise<EvalCase[]> {
  const lineCounter = new LineCounter();
  const source = await readUtf8(file);
  const document = parseDocument(source, { lineCounter, prettyErrors: false, merge: true });
  const at = (offset: number, problem: string): string =>
    `${file}, line ${lineCounter.linePos(offset).line}: ${problem}`;
  const mistakes = [...document.errors, ...document.warnings].map(({ pos, message }) => at(pos[0], message));
  const oddSpace = mistakes.length > 0 ? source.search(/^ *\t|(?:^ *|:)\u00A0/m) : -1;
  if (oddSpace >= 0) mistakes.unshift(at(oddSpace, 'Replace the tab or no-break space with plain spaces.'));
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) mistakes.push(at(alias.range?.[0] ?? 0, 'Put text that starts with * in quotes.'));
    },
    // Outside a tool's arguments, numbers and booleans stay the text that was written, so 1.50 does not become 1.5.
    Pair: (_, { key }) => (isScalar(key) && key.value === 'arguments' ? visit.SKIP : undefined),
    Scalar(_, scalar) {
      if (typeof scalar.value === 'number' || typeof scalar.value === 'boolean') scalar.value = scalar.source;
    },
  });
  if (mistakes.length > 0) throw invalidCases(mistakes);

  const parsed = evalFile.safeParse(document.toJS({ maxAliasCount: 10_000 }));
  if (parsed.success) return parsed.data.cases;
  const offsetOf = (path: PropertyKey[]): number => {
    if (path.length === 0) return 0;
    const parent = document.getIn(path.slice(0, -1), true);
    const pair = isMap(parent) ? parent.items.find(({ key }) => String(key) === path.at(-1)) : undefined;
    const node = pair?.key ?? document.getIn(path, true);
    return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(path.slice(0, -1));
  };
  throw invalidCases(
    parsed.error.issues.flatMap((issue) => {
      const problem = `${subjectOf(issue.path)} ${issue.message}.`;
      if (issue.code !== 'unrecognized_keys') return at(offsetOf(issue.path), problem);
      return issue.keys.map((key) => at(offsetOf([...issue.path, key]), `"${key}" is not a field: ${problem}`));
    }),
  );
}

function subjectOf(path: PropertyKey[]): string {
  const last = path.at(-1) ?? 'the file';
  if (typeof last !== 'number') return String(last);
  return `${path.at(-2) === 'turns' ? 'turn' : 'case'} ${last + 1}`;
}

async function readUtf8(file: string): Promise<string> {
  const bytes = await readFile(file).catch((error: unknown) => {
    throw invalidCases([`${file} cannot be read (${codeOf(error)}). Give the path of a YAML file of cases.`]);
  });
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw invalidCases([`${file} is not UTF-8 text. Save it as UTF-8.`]);
  }
}

function invalidCases(problems: string[]): HangoError {
  return new HangoError('invalid_cases', problems.map((problem) => oneLine(problem)).join('\n'));
}
