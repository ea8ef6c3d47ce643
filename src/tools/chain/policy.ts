import { type Handler, type Request, refusal } from './middleware.ts';

/** Lets through only the agent's own tools, whatever the model asks for. */
export function policy(next: Handler): Handler<Request> {
  return async ({ tool, ...call }) => {
    if (tool) return next({ ...call, tool });
    return refusal(`There is no such tool. You have: ${[...call.offered.keys()].join(', ') || 'none'}.`);
  };
}
