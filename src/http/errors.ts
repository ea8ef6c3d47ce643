import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { isOutage } from '../platform/db/database.ts';
import { OUTAGE_ADVICE } from '../platform/db/outage.ts';
import { codeOf, HangoError } from '../platform/errors.ts';

const FOREIGN_KEY_VIOLATION = '23503';
const PROBLEMS_SHOWN = 5;

/** Fastify's error handler: every error is sent as `{ error: { code, message } }`. */
export function sendError(err: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message, status } = toHangoError(err);
  if (status === 500) request.log.error({ err, route: request.routeOptions.url }, 'a request failed');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  reply.code(status).send({ error: { code, message } });
}

function toHangoError(error: FastifyError): HangoError {
  if (error instanceof HangoError) return error;
  if (isOutage(error)) return new HangoError('unavailable', OUTAGE_ADVICE[error.reason], 503);
  if (error.validation) {
    const problems = error.validation.slice(0, PROBLEMS_SHOWN).map(({ instancePath, message }) => {
      const field = instancePath.slice(1).replaceAll('/', '.') || error.validationContext;
      return `${field}: ${message?.slice(0, 200)}`;
    });
    // A malformed id in the path gets the same 404 as an id that does not exist.
    if (error.validationContext === 'params')
      return new HangoError('not_found', `Nothing has that id (${problems[0]}).`, 404);
    return new HangoError('invalid_request', `${problems.join('; ')}. See /openapi.json.`);
  }
  switch (codeOf(error)) {
    case 'FST_ERR_CTP_INVALID_JSON_BODY':
      return new HangoError('invalid_json', 'The body is not valid JSON. Check its quotes and commas.');
    case 'FST_ERR_CTP_INVALID_MEDIA_TYPE':
      return new HangoError('unsupported_media_type', 'Send JSON, with Content-Type: application/json.', 415);
    case FOREIGN_KEY_VIOLATION:
      return new HangoError('not_found', 'What this request refers to has just been deleted.', 404);
  }
  if (error.statusCode && error.statusCode < 500) return new HangoError('bad_request', error.message, error.statusCode);
  return new HangoError('internal_error', 'hango hit a fault of its own. The log has the details.', 500);
}
