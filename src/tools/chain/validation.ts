import { z } from 'zod';
import { type Handler, refusal } from './middleware.ts';

export function validation(next: Handler): Handler {
  return async (call) => {
    const parsed = await call.tool.input.safeParseAsync(call.input ?? {});
    if (parsed.success) return next({ ...call, input: parsed.data });
    return refusal(`The arguments are wrong; correct them and call again.\n${z.prettifyError(parsed.error)}`);
  };
}
