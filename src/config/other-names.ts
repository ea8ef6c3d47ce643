/** Every way to pick one word from each part, joined by underscores. In a part, `|` divides words; one may be empty. */
function combine(...parts: string[]): string[] {
  return parts.reduce(
    (names, part) => names.flatMap((name) => part.split('|').map((word) => [name, word].filter(Boolean).join('_'))),
    [''],
  );
}

const URL_WORDS = 'BASE_URL|BASE_URI|BASE_PATH|BASE|URL|URI|HOST|ENDPOINT|ROOT|SERVER|SERVER_URL|PROXY_URL';
const KEY_WORDS = 'KEY|TOKEN|AUTH_TOKEN|SECRET_KEY';

/** What other tools call hango's settings. These count wherever they are set. */
export const OTHER_NAMES: Record<string, string[]> = {
  DATABASE_URL: combine('DATABASE|DB|POSTGRES|POSTGRESQL|PG', 'URL|URI|DSN|CONNECTION_STRING|CONNECTION_URL'),
  ANTHROPIC_API_KEY: combine('ANTHROPIC|CLAUDE', '|API', KEY_WORDS),
  ANTHROPIC_BASE_URL: combine('ANTHROPIC|CLAUDE', '|API', URL_WORDS),
  ANTHROPIC_WORKSPACE_ID: ['ANTHROPIC_WORKSPACE'],
  OPENAI_API_KEY: combine('OPENAI', '|API', KEY_WORDS),
  OPENAI_BASE_URL: [...combine('OPENAI', '|API|COMPATIBLE', URL_WORDS), 'OPENAI_REVERSE_PROXY'],
  HANGO_MONTHLY_BUDGET_USD: ['MONTHLY_BUDGET'],
  HANGO_TELEGRAM_TOKEN: combine('TELEGRAM|TG', '|BOT|API|BOT_API', 'TOKEN|KEY'),
  HANGO_TELEGRAM_API_ROOT: combine('TELEGRAM', '|API|BOT_API', URL_WORDS),
  HANGO_TRANSCRIBE_BASE_URL: combine('TRANSCRIBE|TRANSCRIPTION|WHISPER', '|API', URL_WORDS),
  HANGO_TRANSCRIBE_API_KEY: combine('TRANSCRIBE|TRANSCRIPTION|WHISPER', '|API', 'KEY'),
  HANGO_TRANSCRIBE_MODEL: combine('TRANSCRIPTION|WHISPER', 'MODEL'),
  HANGO_SEARXNG_URL: combine('SEARXNG|SEARX', '|API|QUERY|INSTANCE', 'BASE_URL|URL|HOST|ENDPOINT'),
  LANGFUSE_PUBLIC_KEY: combine('LANGFUSE', 'PK|PUBLIC_API_KEY'),
  LANGFUSE_SECRET_KEY: combine('LANGFUSE', 'SK|SECRET|PRIVATE_KEY|API_KEY|SECRET_API_KEY'),
  LANGFUSE_BASE_URL: combine('LANGFUSE', '|API|OTEL', URL_WORDS),
  OTEL_EXPORTER_OTLP_ENDPOINT: combine(
    'OTEL|OTLP|OTEL_OTLP|OTEL_EXPORTER|OTEL_EXPORTER_OTLP|OTEL_COLLECTOR',
    'ENDPOINT|URL',
  ),
  OTEL_EXPORTER_OTLP_HEADERS: combine('OTEL|OTLP|OTEL_EXPORTER', 'HEADERS'),
};

/** Names that many programs read. In the environment they are probably another program's, so they count only in `.env`. */
export const COMMON_NAMES: Record<string, string[]> = {
  HANGO_ADDR: ['ADDR', 'PORT', 'HOST', 'LISTEN_ADDR'],
  HANGO_URL: ['URL'],
  HANGO_KEY: ['KEY'],
  HANGO_PUBLIC_URL: ['PUBLIC_URL'],
  HANGO_DATA_DIR: ['DATA_DIR'],
  HANGO_ADMIN_KEY: ['ADMIN_KEY'],
  HANGO_LOG_LEVEL: ['LOG_LEVEL'],
  HANGO_MAX_CONCURRENT: ['MAX_CONCURRENT'],
  HANGO_MAX_ITERATIONS: ['MAX_ITERATIONS'],
  HANGO_DRAIN_TIMEOUT: ['DRAIN_TIMEOUT'],
  DATABASE_URL: combine('DATABASE|DB|POSTGRES|PG', 'HOST'),
  OPENAI_BASE_URL: [
    ...combine('OLLAMA|OPENROUTER|LITELLM|LLM|AZURE_OPENAI', 'BASE_URL|API_BASE|HOST|ENDPOINT'),
    ...combine('|API', 'BASE_URL'),
    'API_BASE',
  ],
};
