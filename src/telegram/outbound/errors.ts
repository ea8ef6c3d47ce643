import { GrammyError, type HttpError } from 'grammy';

type ErrorKind =
  /** Flood control. */
  | 'throttled'
  /** Telegram is down or out of reach, or does not accept the token for now. */
  | 'unavailable'
  /** The bot is blocked, removed or muted, or the chat is gone. */
  | 'unreachable'
  | 'migrated'
  | 'topic_gone'
  | 'message_gone'
  | 'unchanged'
  | 'no_such_method'
  /** The content is at fault. */
  | 'refused';

const BY_DESCRIPTION: [RegExp, ErrorKind][] = [
  [/message is not modified/i, 'unchanged'],
  [/message to edit not found|message can't be edited|MESSAGE_ID_INVALID/i, 'message_gone'],
  [/thread not found|TOPIC_(CLOSED|DELETED)/i, 'topic_gone'],
  [
    /chat not found|chat was deactivated|rights to send(?! photos| documents)|PEER_ID_INVALID|CHAT_(WRITE_FORBIDDEN|RESTRICTED)/i,
    'unreachable',
  ],
];

/** A failed Bot API call. It keeps nothing of grammY's error, which holds the text sent, or a URL with the token. */
export class BotApiError extends Error {
  kind: ErrorKind;
  readonly retryAfterMs: number | undefined;
  readonly newChatId: number | undefined;

  constructor(error: GrammyError | HttpError) {
    const refusal = error instanceof GrammyError ? error : undefined;
    super(refusal ? `Telegram answered ${refusal.method} with ${refusal.error_code}` : 'Telegram did not answer');
    this.kind = refusal ? kindOf(refusal) : 'unavailable';
    const { retry_after, migrate_to_chat_id } = refusal?.parameters ?? {};
    this.retryAfterMs = retry_after === undefined ? undefined : retry_after * 1000;
    this.newChatId = migrate_to_chat_id;
  }
}

export function isApiError(error: unknown, ...kinds: ErrorKind[]): error is BotApiError {
  return error instanceof BotApiError && kinds.includes(error.kind);
}

function kindOf({ error_code, description, parameters, method }: GrammyError): ErrorKind {
  if (parameters.migrate_to_chat_id !== undefined) return 'migrated';
  if (error_code === 429) return 'throttled';
  if (error_code === 403) return 'unreachable';
  // Every Bot API server has these two methods, so a 404 for them is about the token or a proxy.
  if (error_code === 404 && method !== 'sendMessage' && method !== 'editMessageText') return 'no_such_method';
  if (error_code !== 400 && error_code !== 413) return 'unavailable';
  return BY_DESCRIPTION.find(([pattern]) => pattern.test(description))?.[1] ?? 'refused';
}
