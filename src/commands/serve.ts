import { type App, startApp } from '../app/app.ts';
import type { Config } from '../config/config.ts';
import { createLog } from '../telemetry/log.ts';

/** Serves until SIGTERM or SIGINT, then drains. */
export async function serve(config: Config): Promise<void> {
  // The handlers stay: npm passes on a Ctrl-C that the terminal has sent too, and that must not cut the drain short.
  const signalled = new Promise((resolve) =>
    process.on('SIGTERM', resolve).on('SIGINT', resolve).on('SIGHUP', resolve),
  );
  const log = await createLog(config.logLevel);
  const app = await startApp(config, log);
  console.log(welcome(app, config));
  await signalled;
  log.info('draining');
  await app.stop();
}

function welcome({ url, first }: App, config: Config): string {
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
  if (!config.anthropic.apiKey) {
    paragraphs.push(
      config.claudeCli.ownerId
        ? 'Only the owner can get answers, from the agent "claude". For everyone else, set ANTHROPIC_API_KEY in .env and start again.'
        : 'No model is set up yet. Put ANTHROPIC_API_KEY=<your key> in .env and start again. To use your own Claude\nsubscription, set HANGO_CLAUDE_CLI_ENABLED=true and HANGO_CLAUDE_CLI_OWNER_USER_ID=<your user id>.',
    );
  }
  return `${paragraphs.join('\n\n')}\n`;
}
