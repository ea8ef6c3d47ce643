/** What went wrong, as clients see it: a stable code, and a message that names the cause and the remedy. */
export interface Failure {
  code: string;
  message: string;
  /** A model provider's own words, without secrets or anything from the conversation, so that admins may read them. */
  provider_said?: string;
  /** For a limit that has been reached: when it resets, in ISO 8601. */
  resets_at?: string;
}

/** An expected refusal. Its message is safe to show to whoever asked; `status` is its HTTP status. */
export class HangoError extends Error implements Failure {
  constructor(
    readonly code: string,
    message: string,
    readonly status: number = 400,
  ) {
    super(message);
  }
}

/** Also used for something that exists but that the caller may not see, so that its existence stays hidden. */
export function notFound(what: string): HangoError {
  return new HangoError('not_found', `No such ${what}. Check the id, and that it is yours.`, 404);
}

/** A refusal to start, with one line for each problem. No problem may quote a setting's value, which may be a secret. */
export function invalidSettings(...problems: string[]): HangoError {
  return new HangoError('invalid_settings', problems.join('\n'));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or PostgreSQL error, such as `ENOENT` or `23505`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
