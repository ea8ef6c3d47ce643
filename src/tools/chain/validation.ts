import { z } from 'zod';
import { unknownArguments, withoutUnused } from '../arguments.ts';
import { type Handler, refusal } from './middleware.ts';

export function validation(next: Handler): Handler {
  return async (call) => {
    const parsed = await exact(call.tool.input).safeParseAsync(call.input ?? {});
    if (parsed.success) return next({ ...call, input: parsed.data });
    return refusal(`The arguments are wrong; correct them and call again.\n${z.prettifyError(parsed.error)}`);
  };
}

/** For hango's own tools, a blank argument is absent and an unknown one is a mistake. */
function exact(schema: z.ZodType): z.ZodType {
  if (!(schema instanceof z.ZodObject)) return schema;
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === 'unrecognized_keys' ? unknownArguments(issue.keys, Object.keys(schema.shape)) : undefined;
  return z.preprocess((input) => withoutUnused(input), z.strictObject(schema.shape, { error }));
}
