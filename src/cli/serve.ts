import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { type App, startApp } from '../app/app.ts';
import type { Config } from '../platform/config/config.ts';
import { reportTo } from '../platform/db/database.ts';
import { HangoError } from '../platform/errors.ts';
import { createLog } from '../platform/telemetry/log.ts';
import { HOW_TO_ENABLE } from './support/subscription.ts';

/** How long after the drain timeout the process exits, even if something still hangs. */
const STOP_GRACE_MS = 15_000;

/** Serves until SIGTERM or SIGINT, then drains. */
export async function serve(config: Config): Promise<void> {
  // Left alone, V8 lets the heap grow to four times what is in use before it collects.
  setFlagsFromString('--heap-growing-percent=50');
  // The log may be a file on a full disk. Without a handler, a line that cannot be written would end the process.
  process.stderr.on('error', () => {});
  // `on`, not `once`: under npm a Ctrl-C arrives twice, and the second must not kill the process while it drains.
  const signalled = new Promise((resolve) =>
    process.on('SIGTERM', resolve).on('SIGINT', resolve).on('SIGHUP', resolve),
  );
  const stopMs = config.runs.drainMs + STOP_GRACE_MS;
  await Promise.race([serveUntil(signalled, config), signalled.then(() => giveUpAfter(stopMs))]);
}

async function giveUpAfter(ms: number): Promise<never> {
  await sleep(ms);
  const message = `hango could not stop cleanly within ${ms / 1000} s. Check that the database answers. Unfinished runs go on at the next start.`;
  throw new HangoError('unavailable', message);
}

async function serveUntil(signalled: Promise<unknown>, config: Config): Promise<void> {
  const log = await createLog(config.logLevel);
  const app = await startApp(config, log);
  console.log(startupMessage(app, config));
  app.telegram?.adminLink().then(showAdminLink, reportTo(log, "the admin's link could not be made"));
  await signalled;
  log.info('draining');
  await app.stop();
}

function showAdminLink(link: string | undefined): void {
  if (link)
    console.log(`To become the admin on Telegram, open this link and press Start. Show it to nobody:\n\n  ${link}\n`);
}

function startupMessage({ url, first }: App, config: Config): string {
  const paragraphs = [`hango is listening on ${url}`];
  if (first) {
    const given = config.firstAdmin.key !== undefined;
    const body = JSON.stringify({ agent_id: first.agentId, input: 'Hello!', stream: true });
    paragraphs.push(
      given
        ? 'Your admin key is the one in HANGO_ADMIN_KEY:\n\n  export HANGO_KEY="$HANGO_ADMIN_KEY"'
        : `This is your admin key. It is shown only now, so keep it:\n\n  export HANGO_KEY=${first.key}`,
      `Your user id is ${first.adminId}. Try a run:`,
      `  curl -N ${url}/v1/runs -H "Authorization: Bearer $HANGO_KEY" -H 'Content-Type: application/json' \\\n    -d '${body}'`,
    );
  }
  if (first && !config.anthropic.apiKey && config.openai) {
    paragraphs.push(
      'Without ANTHROPIC_API_KEY, an agent on the provider "anthropic" cannot answer, and the first agent starts on it.\nGive it the provider "openai" and a model from GET /v1/models, as docs/providers.md shows.',
    );
  } else if (!config.anthropic.apiKey && !config.openai) {
    paragraphs.push(
      config.ownerId
        ? 'Only the owner can get answers, from the agent "claude". For everyone else, set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL in .env and start again.'
        : `No model is set up yet. Run \`hango init\`, or put ANTHROPIC_API_KEY=<your key> in .env, and start again. For OpenAI or a\ncompatible server such as Ollama, set OPENAI_API_KEY or OPENAI_BASE_URL (docs/providers.md). To use your own Claude\nsubscription, ${HOW_TO_ENABLE}.`,
    );
  }
  return `${paragraphs.join('\n\n')}\n`;
}
