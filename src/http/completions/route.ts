import type { FastifyReply } from 'fastify';
import { type Api, LARGE_BODY_LIMIT } from '../../core/api.ts';
import { readFiles } from '../../core/files/intake.ts';
import { cancelRun } from '../../core/runs/queue/cancel.ts';
import { createThrowawayRun, throwAway } from '../../core/runs/queue/throwaway.ts';
import type { Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { followRun } from '../../core/runs/stream/follow.ts';
import { promptTokens } from '../../core/usage/tokens.ts';
import { reportTo } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { parseTraceparent } from '../../platform/telemetry/span.ts';
import { findModel, type ListModels } from '../routes/models.ts';
import type { Streams } from '../sse.ts';
import { AppendOnlyText } from './append-only.ts';
import { completionBody, conversationOf } from './request.ts';

const FINISH_REASONS: Record<string, string> = {
  max_tokens: 'length',
  max_iterations: 'length',
  refusal: 'content_filter',
};
/** The HTTP status for a failed run, by its error code. Any other code gives 502. */
const ERROR_STATUSES: Record<string, number> = {
  quota_exceeded: 429,
  budget_exceeded: 429,
  cli_usage_limit: 429,
  input_refused: 400,
  context_too_long: 400,
  model_not_found: 404,
  runtime_forbidden: 403,
};
const BROKE_OFF = { code: 'internal_error', message: 'The answer broke off. Send the request again.' };

/** OpenAI's Chat Completions, answered by an ordinary run. */
export function completionRoutes(api: Api, services: Services, streams: Streams, listModels: ListModels): void {
  const report = reportTo(services.log, 'could not tidy up after a completion');

  /**
   * Yields the answer piece by piece if `text` is given, and returns the run once it has succeeded. Throws the error of
   * a run that did not. This format has no way to resume, so the run is cancelled if the response closes early; the
   * generator then returns undefined.
   */
  async function* follow(
    reply: FastifyReply,
    run: Run,
    text?: AppendOnlyText,
  ): AsyncGenerator<string, Run | undefined> {
    const { actor } = reply.request;
    const hungUp = new AbortController();
    const hangUp = (): void => {
      hungUp.abort();
      cancelRun(services, actor, run.id).catch((error: unknown) => error instanceof HangoError || report(error));
    };
    if (reply.raw.destroyed) hangUp();
    reply.raw.once('close', hangUp);
    // By now tools may have run, and a client's own retry would run them again.
    reply.header('x-should-retry', 'false');
    for await (const events of followRun(services, actor, run, undefined, hungUp.signal)) {
      const piece = text?.add(events);
      if (piece) yield piece;
      const last = events.at(-1);
      if (last?.type !== 'run-finished') continue;
      reply.raw.off('close', hangUp);
      throwAway(services, run.session_id).catch(report);
      const { error, status } = last.data;
      if (status === 'cancelled')
        throw new HangoError('cancelled', 'The run was cancelled. Send the request again.', 409);
      if (error) throw new HangoError(error.code, error.message, ERROR_STATUSES[error.code] ?? 502);
      return last.data;
    }
    return undefined;
  }

  api.post(
    '/chat/completions',
    {
      bodyLimit: LARGE_BODY_LIMIT,
      schema: { summary: "Answer in OpenAI's Chat Completions format", body: completionBody },
    },
    async ({ actor, body, headers }, reply) => {
      const { agent, kind, provider, model } = findModel(await listModels(actor), body.model);
      if (!agent) throw new HangoError('no_agent', 'A model needs an agent to run it. Create one.', 409);
      const { seeds, input } = conversationOf(body);
      const files = await readFiles(input.uploads, { owner: actor.userId });
      const choice = { agent, model: kind === 'model' ? { provider, model } : undefined };
      const traceParent = parseTraceparent(headers.traceparent?.toString());
      const create = (): Promise<Run> =>
        createThrowawayRun(services, actor, choice, seeds, { ...input, files, origin: 'api', traceParent });
      const commonFields = ({ id, created_at }: Run): object => ({
        id: `chatcmpl-${id}`,
        created: Math.floor(created_at.getTime() / 1000),
        model: body.model,
      });

      if (!body.stream) {
        const { value: run } = await follow(reply, await create()).next();
        // The client has hung up, so there is nobody to respond to.
        if (typeof run !== 'object') return reply.hijack();
        const message = { role: 'assistant', content: run.output ?? '', refusal: null };
        const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(run) }];
        return { ...commonFields(run), object: 'chat.completion', choices, usage: usageOf(run) };
      }

      return streams.send(reply, async () => {
        const run = await create();
        const steps = follow(reply, run, new AppendOnlyText());
        // The headers wait for the first piece, so that a run that fails at once gets an HTTP error status.
        let step = await steps.next();
        const frame = (data: object): string => `data: ${JSON.stringify(data)}\n\n`;
        const chunk = (fields: object): string =>
          frame({ ...commonFields(run), object: 'chat.completion.chunk', ...fields });
        const deltaChunk = (delta: object, finish_reason: string | null = null): string =>
          chunk({ choices: [{ index: 0, delta, finish_reason }] });
        return async function* () {
          yield deltaChunk({ role: 'assistant', content: '' });
          try {
            for (; !step.done; step = await steps.next()) yield deltaChunk({ content: step.value });
            if (!step.value) return;
            const usage = body.stream_options?.include_usage ? chunk({ choices: [], usage: usageOf(step.value) }) : '';
            yield `${deltaChunk({}, finishReason(step.value))}${usage}data: [DONE]\n\n`;
          } catch (error) {
            // OpenAI's SDKs take a stream that simply ends for a complete answer, so the error has to be sent.
            const { code, message } = error instanceof HangoError ? error : BROKE_OFF;
            yield frame({ error: { code, message } });
            if (!(error instanceof HangoError)) throw error;
          }
        };
      });
    },
  );
}

function finishReason({ stop_reason }: Run): string {
  return FINISH_REASONS[stop_reason ?? ''] ?? 'stop';
}

function usageOf({ usage }: Run): object {
  const prompt_tokens = promptTokens(usage);
  return {
    prompt_tokens,
    completion_tokens: usage.output_tokens,
    total_tokens: prompt_tokens + usage.output_tokens,
    prompt_tokens_details: { cached_tokens: usage.cache_read_input_tokens },
  };
}
