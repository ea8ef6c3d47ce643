import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { prefixOf } from '../../core/tools/servers.ts';
import { path, positiveDuration } from '../../platform/config/values.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { jsonObject } from './schema.ts';

const text = z.string('must be text in double quotes');
const literalText = text.refine(
  (value) => !value.includes('${'),
  'uses a variable, which is not expanded; write it out',
);
const NOT_AN_OBJECT = 'must be an object of names and values';

const commonKeys = {
  disabled: z.literal(false, 'must be true or false').optional(),
  require_approval: z.union([z.boolean(), z.array(text)], 'must be true, or a list of tool names').default(false),
  // A bare number is refused, because it means seconds in some programs' files and milliseconds in others.
  timeout: z.string('must be a duration in double quotes, such as "90s" or "8m"').pipe(positiveDuration).prefault('5m'),
};

const program = z.strictObject({
  type: z.literal('stdio', 'must be "stdio" for a server with a command').optional(),
  command: text.trim().min(1, 'must name a program'),
  args: z.array(text, 'must be a list, such as ["-y", "some-server"]').default([]),
  env: z
    .record(
      text,
      z.union(
        [literalText, z.number().transform(String), z.boolean().transform(String)],
        'must be text in double quotes',
      ),
      NOT_AN_OBJECT,
    )
    .default({}),
  cwd: text.default('.'),
  ...commonKeys,
});

const remote = z.strictObject({
  type: z
    .enum(['http', 'streamable-http', 'streamableHttp'], 'must be "http"; the older "sse" transport is not supported')
    .optional(),
  url: literalText
    .pipe(z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' }))
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'must hold no user or password; put them in headers'),
  headers: z
    .record(
      text.regex(/^[\w-]+$/),
      literalText.regex(/^[ -~]*$/, 'must be one line of ASCII characters'),
      NOT_AN_OBJECT,
    )
    .default({}),
  ...commonKeys,
});

export type ServerConfig = (z.infer<typeof program> | z.infer<typeof remote>) & { prefix: string };

/** Reads the enabled servers. Throws `invalid_settings` naming each mistake, but no value, since it may be a secret. */
export function readServers(file: string): ServerConfig[] {
  const listed = z.object({ mcpServers: jsonObject }).safeParse(readJson(file));
  if (!listed.success) throw invalid(file, ['it must have the form {"mcpServers": {"NAME": {"command": "…"}}}']);
  const servers: ServerConfig[] = [];
  const problems: string[] = [];
  for (const [name, value] of Object.entries(listed.data.mcpServers)) {
    const entry = jsonObject.safeParse(value).data ?? {};
    if (entry.disabled === true) continue;
    const key = `mcpServers.${name}`;
    const prefix = prefixOf(name);
    const parsed = ('url' in entry ? remote : program).safeParse(entry);
    if ('url' in entry === 'command' in entry) problems.push(`${key} must have either "command" or "url"`);
    else if (!parsed.success) problems.push(...parsed.error.issues.map((issue) => describe(key, issue)));
    else if (!prefix) problems.push(`${key} must have Latin letters or digits in its name`);
    else if (servers.some((other) => other.prefix === prefix))
      problems.push(`${key} and another server would both be called ${prefix}; rename one`);
    else if ('url' in parsed.data) servers.push({ ...parsed.data, prefix });
    else servers.push({ ...parsed.data, prefix, cwd: folderOf(file, parsed.data.cwd) });
  }
  if (problems.length > 0) throw invalid(file, problems);
  return servers;
}

function folderOf(file: string, cwd: string): string {
  return cwd.startsWith('~') ? path(cwd) : resolve(dirname(file), cwd);
}

function describe(key: string, issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys')
    return `${key} has ${issue.keys.join(', ')}, which hango does not know for this kind of server; correct or delete it`;
  return `${[key, ...issue.path].join('.')} ${issue.message}`;
}

/** Uses the YAML parser: `JSON.parse` accepts repeated keys, and its errors quote the input and name no line. */
function readJson(file: string): unknown {
  let source: string;
  try {
    source = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (error instanceof TypeError) throw invalid(file, ['it is not UTF-8 text; save it as UTF-8']);
    throw invalid(file, [`it must be a file that this account can read (${codeOf(error)})`]);
  }
  const document = parseDocument(source.replace(/\r\n?/g, '\n').trimEnd(), { schema: 'json' });
  const [error] = document.errors;
  if (!error) return document.toJS();
  const cause =
    error.code === 'DUPLICATE_KEY'
      ? 'a key is there twice; delete one'
      : 'this is not JSON; look for a missing comma or bracket, a comment, a single backslash, or quotes and spaces that are not plain ones';
  throw invalid(file, [`line ${error.linePos?.[0].line}: ${cause}`]);
}

function invalid(file: string, problems: string[]): HangoError {
  return new HangoError('invalid_settings', problems.map((each) => `HANGO_MCP_FILE ${file}: ${each}.`).join('\n'));
}
