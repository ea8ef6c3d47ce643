import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { failedCallOf, parseApiError } from '../../src/runtimes/loop/providers/api-errors.ts';

const LABELS = { name: 'It', account: 'The account', billing: 'there', api: 'an API', settings: 'X' };
const classify = (body: unknown, status?: number) =>
  failedCallOf(
    parseApiError(typeof body === 'string' ? body : JSON.stringify(body), status),
    'm',
    LABELS,
    'the-key-123',
  );

type Case = [status: number, body: unknown];

const anthropic = (status: number, message: string, type = 'invalid_request_error', error_code?: string): Case => [
  status,
  { type: 'error', error: { type, message, details: error_code && { error_code } } },
];
const openai = (status: number, message: string, code: string | null = null): Case => [
  status,
  { error: { message, type: 'invalid_request_error', param: null, code } },
];
const gemini = (code: number, status: string, message: string, details: object[] = []): Case => [
  code,
  [{ error: { code, message, status, details } }],
];
const openRouter = (code: number, message: string, metadata?: object): Case => [
  code,
  { error: { code, message, metadata } },
];
const llamaCpp = (code: number, message: string, type = 'server_error'): Case => [
  code,
  { error: { code, message, type } },
];
const vllm = (code: number, message: string): Case => [
  code,
  { object: 'error', message, type: 'BadRequestError', code },
];
const ollama = (status: number, error: string): Case => [status, { error }];
const geminiQuota = (quotaId: string): Case =>
  gemini(429, 'RESOURCE_EXHAUSTED', 'You exceeded your current quota, please check your plan and billing details.', [
    { violations: [{ quotaId }] },
  ]);

const CASES: Record<string, Case[]> = {
  provider_no_credit: [
    anthropic(400, 'Your credit balance is too low to access the Anthropic API.'),
    anthropic(400, 'You have reached your specified workspace API usage limits.'),
    anthropic(429, 'Limit reached.', 'rate_limit_error', 'contract_spend_limit_reached'),
    openai(429, 'You exceeded your current quota.', 'insufficient_quota'),
    openai(429, 'Your account is not active, please check your billing details.', 'billing_not_active'),
    openai(400, 'Access denied, please make sure your account is in good standing.', 'Arrearage'),
    openRouter(402, 'This request requires more credits, or fewer max_tokens.'),
    openRouter(403, 'Key limit exceeded (total limit).'),
    openRouter(429, 'Rate limit exceeded: free-models-per-day.'),
    geminiQuota('GenerateRequestsPerDayPerProjectPerModel-FreeTier'),
  ],
  provider_account_refused: [
    anthropic(400, 'In order to access this model, your organization or workspace must have data retention enabled.'),
    anthropic(400, "data retention mode 'default' is not available for this model"),
    anthropic(400, 'This organization has been disabled.'),
    anthropic(400, 'Access to Anthropic models is not allowed from unsupported countries, regions, or territories.'),
    anthropic(400, 'Set it on the request.', 'invalid_request_error', 'inference_geo_required'),
    anthropic(403, 'On hold.', 'permission_error', 'organization_on_hold'),
    openai(400, 'Your organization must be verified to stream this model.', 'unsupported_value'),
    openai(403, 'Country, region, or territory not supported', 'unsupported_country_region_territory'),
    gemini(400, 'FAILED_PRECONDITION', 'User location is not supported for the API use.'),
    openai(403, 'Your account has been flagged for unusual activity.'),
    openRouter(404, 'No endpoints found matching your data policy'),
  ],
  provider_auth_failed: [
    anthropic(401, 'invalid x-api-key', 'authentication_error'),
    anthropic(400, 'anthropic-workspace-id is required when authenticating with an identity-linked API key'),
    gemini(400, 'INVALID_ARGUMENT', 'API key not valid. Please pass a valid API key.', [{ reason: 'API_KEY_INVALID' }]),
    gemini(400, 'INVALID_ARGUMENT', 'API key expired. Please renew the API key.'),
    [
      400,
      {
        error: { message: JSON.stringify(gemini(400, 'INVALID_ARGUMENT', 'No.', [{ reason: 'API_KEY_INVALID' }])[1]) },
      },
    ],
  ],
  model_not_found: [
    anthropic(404, 'model: claude-none', 'not_found_error'),
    openRouter(400, 'x is not a valid model ID'),
    ollama(404, "model 'x' not found"),
    gemini(404, 'NOT_FOUND', 'models/x is not found for API version v1main'),
  ],
  provider_misconfigured: [
    anthropic(400, 'Something that nobody has seen before.'),
    anthropic(400, 'tools.3.custom.input_schema: JSON schema is invalid. Property "image" must match.'),
    anthropic(400, 'messages.2: `tool_use` ids were found without `tool_result` blocks immediately after'),
    anthropic(400, 'max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens'),
    openai(400, "Unsupported parameter: 'stream_options' is not supported with this model.", 'unsupported_parameter'),
    openai(400, "Invalid schema for function 'file_read': array schema missing items.", 'invalid_function_parameters'),
    openai(400, "Invalid 'tools[0].function.description': string too long.", 'string_above_max_length'),
    gemini(
      400,
      'INVALID_ARGUMENT',
      'Invalid JSON payload received. Unknown name "const" at \'tools[0].function_declarations[1]\'',
    ),
    openRouter(404, 'No endpoints found that support tool use.'),
    ollama(400, 'registry.ollama.ai/library/gemma:2b does not support tools'),
    ollama(500, 'model requires more system memory (9.1 GiB) than is available (4.0 GiB)'),
    llamaCpp(500, 'tools param requires --jinja flag'),
    vllm(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
    vllm(
      400,
      "[{'type': 'extra_forbidden', 'msg': 'Extra inputs are not permitted', 'input': 'my prompt is too long'}]",
    ),
    [422, { detail: [{ loc: ['body', 'stream'], msg: 'Field required', input: 'an invalid image' }] }],
  ],
  context_too_long: [
    anthropic(400, 'prompt is too long: 1000001 tokens > 1000000 maximum'),
    anthropic(400, 'input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000'),
    openai(400, 'Your input exceeds the context window of this model.', 'context_length_exceeded'),
    openai(
      429,
      'Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 40000.',
    ),
    gemini(
      400,
      'INVALID_ARGUMENT',
      'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).',
    ),
    openRouter(502, 'Provider returned error', { raw: '{"error":{"message":"prompt is too long"}}' }),
    llamaCpp(400, 'the request exceeds the available context size, try increasing it', 'exceed_context_size_error'),
    llamaCpp(500, 'Context size has been exceeded.'),
    ollama(500, 'the input length exceeds the context length'),
    vllm(400, "This model's maximum context length is 16384 tokens. However, you requested 122946 tokens."),
    vllm(500, 'The decoder prompt (length 5000) is longer than the maximum model length of 4096.'),
    [500, { detail: 'Input prompt (2664 tokens) is too long and exceeds limit of 2048' }],
    [503, 'Requested tokens (5000) exceed context window of 4096'],
  ],
  input_refused: [
    anthropic(400, 'Could not process image'),
    anthropic(400, 'messages.0.content.1.pdf.source.base64.data: The PDF specified is password protected.'),
    anthropic(400, 'No.', 'invalid_request_error', 'image_dimensions_too_large'),
    anthropic(400, 'Output blocked by content filtering policy'),
    anthropic(413, 'Request exceeds the maximum size', 'request_too_large'),
    openai(400, 'Invalid prompt: your prompt was flagged as potentially violating our usage policy.', 'invalid_prompt'),
    openai(400, "Invalid 'messages[1].content': string too long.", 'string_above_max_length'),
    openRouter(403, 'x requires moderation on OpenAI. Your input was flagged for "harassment".'),
    gemini(400, 'INVALID_ARGUMENT', 'Unable to process input image.'),
    llamaCpp(500, 'Failed to load image or audio file'),
  ],
  provider_unavailable: [
    anthropic(529, 'Overloaded', 'overloaded_error'),
    anthropic(
      429,
      'This request would exceed the rate limit for your organization. Reduce the prompt length.',
      'rate_limit_error',
    ),
    anthropic(503, 'Retry in a few minutes.', 'api_error', 'cmek_context_unavailable'),
    geminiQuota('GenerateContentInputTokensPerModelPerMinute-FreeTier'),
    gemini(503, 'UNAVAILABLE', 'The model is overloaded. Please try again later.'),
    ollama(500, 'context deadline exceeded'),
    llamaCpp(503, 'Loading model', 'unavailable_error'),
    [502, '<html><img alt="invalid image">Bad gateway</html>'],
  ],
};

describe.each(Object.entries(CASES))('%s', (code, cases) => {
  test.each(cases)('is the meaning of HTTP %i with %j', (status, body) => {
    const { failure, retryAfterMs } = classify(body, status);
    expect(failure.code).toBe(code);
    expect(retryAfterMs).toBe(code === 'provider_unavailable' ? 0 : undefined);
  });

  test('is recognised inside a stream too, where an error has no status', () => {
    const inStream = cases.filter(([, body]) => /"(code|type)":/.test(JSON.stringify(body)));
    expect(inStream.map(([, body]) => classify(body).failure.code)).toEqual(inStream.map(() => code));
  });
});

test('an address that is no model API is the fault of the set-up', () => {
  const answers = [classify('<html>Welcome</html>', 200), classify('', 301), classify('Method Not Allowed', 405)];
  for (const { failure } of answers)
    expect(failure).toMatchObject({ code: 'provider_misconfigured', message: expect.stringContaining('X_BASE_URL') });
});

test("a failure quotes the provider's words without secrets", () => {
  const said = 'No: the-key-123, sk-proj-****abcd, Bearer abcdefgh, http://me:pass@host/?api_key=abc';
  expect(classify([{ error: { message: said } }], 400).failure.message).toContain(
    'No: [key], [key], Bearer [key] http://[key]@host/?api_key=[key]',
  );
});

test('any body gives a failure, and one that says nothing known never blames the message', () => {
  const key = fc.constantFrom('error', 'detail', 'details', 'message', 'code', 'type', 'metadata', 'raw');
  const { body } = fc.letrec((tie) => ({
    body: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 1 }),
      fc.array(tie('body')),
      fc.dictionary(key, tie('body')),
    ),
  }));
  fc.assert(
    fc.property(body, (value) => classify(value, 400).failure.code === 'provider_misconfigured'),
    { seed: 1, numRuns: 300 },
  );
});
