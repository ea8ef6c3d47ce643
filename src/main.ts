import { existsSync } from 'node:fs';
import { Command } from 'commander';
import type { Flags } from './cli/init/answers.ts';
import { collect } from './cli/support/options.ts';
import { type Config, parseConfig } from './platform/config/config.ts';
import { checkNames, loadEnvironment } from './platform/config/env-file.ts';
import { HangoError } from './platform/errors.ts';
import { readProxies } from './platform/http/proxies.ts';
import { version } from './platform/package.ts';

function readConfig(): Config {
  const env = loadEnvironment(process.cwd(), process.env);
  // A wrong proxy setting is named at the start, and not by the first request.
  readProxies(env);
  return parseConfig(env);
}

const warned = new Set<string>();

function warnOfNearMisses(): void {
  for (const warning of checkNames(process.cwd(), process.env)) {
    if (!warned.has(warning)) console.error(warning);
    warned.add(warning);
  }
}

function config(): Config {
  warnOfNearMisses();
  return readConfig();
}

// Each subcommand is imported when it is called, so none pays for loading another.
const program = new Command('hango').description('A self-hosted agent server for a household.').version(version);

program
  .command('serve')
  .description('run the server, with settings from the environment and .env')
  .action(async () => {
    if (process.stdin.isTTY && process.stdout.isTTY && !existsSync('.env'))
      await (await import('./cli/init/command.ts')).offerInit(config());
    await (await import('./cli/serve.ts')).serve(config());
  });

program
  .command('init')
  .description('ask for keys, write .env, and make the database and your account')
  .option('-y, --yes', "ask nothing, and save hango's settings from the environment")
  .option('--stdin', 'as --yes, and also save NAME=value lines from standard input')
  .option('--subscription', 'run your own chats on your Claude subscription; read docs/subscription.md first')
  .option('--no-subscription', 'turn the subscription off')
  .option('--openai-model <name>', 'move the first agent to this model of the OpenAI-compatible server')
  .action(async (flags: Flags) => {
    warnOfNearMisses();
    await (await import('./cli/init/command.ts')).init(flags);
    // Standard input may have added some to .env.
    warnOfNearMisses();
  });

program
  .command('doctor')
  .description('check the settings and all that they point to, and name the fix for each failure')
  .option('--json', 'print JSON', false)
  .action(async ({ json }: { json: boolean }) => (await import('./cli/doctor/command.ts')).doctor(readConfig, json));

program
  .command('recover')
  .description("on the host: revoke a person's keys, print a new one, and tell them")
  .argument('[person]', 'a name or id; by default the first admin')
  .option('--invite', 'print a Telegram invite instead', false)
  .action(async (person: string | undefined, { invite }: { invite: boolean }) =>
    (await import('./cli/recover.ts')).recover(config(), person, invite),
  );

program
  .command('backup')
  .description('write a backup, also while hango is serving, and print its path')
  .argument('[file]', 'a new file; by default one in the data folder')
  .action(async (file?: string) => (await import('./cli/backup.ts')).backup(config(), file));

program
  .command('restore')
  .description('load a backup into the private cluster or DATABASE_URL, while hango is stopped')
  .argument('<file>', 'a file from `hango backup`')
  .option('--replace', 'save the data that is there, then restore over it', false)
  .action(async (file: string, { replace }: { replace: boolean }) =>
    (await import('./cli/restore.ts')).restore(config(), file, replace),
  );

program
  .command('eval')
  .description('play a file of cases on agents, and compare them')
  .argument('<file>', 'YAML or JSON, like examples/eval.yaml')
  .requiredOption('--agent <name>', 'a name or id; repeat it to compare', collect)
  .option('--json', 'print JSON', false)
  .action(async (file: string, options: { agent: string[]; json: boolean }) =>
    (await import('./cli/eval/command.ts')).evaluate(config(), file, options),
  );

program
  .command('trace')
  .description("print a run's timeline from the database")
  .argument('<run-id>')
  .option('--json', 'print JSON', false)
  .action(async (runId: string, { json }: { json: boolean }) =>
    (await import('./cli/trace.ts')).trace(config(), runId, json),
  );

const clients = [
  ['chat', 'chat with an agent, on a terminal or in a pipe', () => import('./cli/chat/command.ts')],
  ['users', 'list, add, edit and remove people', () => import('./cli/admin/users.ts')],
  ['invites', 'invite people to Telegram', () => import('./cli/admin/invites.ts')],
  ['keys', 'list, create and revoke API keys', () => import('./cli/admin/keys.ts')],
  ['agents', 'list, create, edit and delete agents', () => import('./cli/admin/agents.ts')],
  ['usage', "print a month's tokens and cost", () => import('./cli/admin/usage.ts')],
] as const;

for (const [name, description, load] of clients) {
  const command = program.command(name).description(description);
  // As in `hango NAME` or `hango help NAME`.
  if (!process.argv.slice(2, 4).includes(name)) continue;
  const [{ define }, { ApiClient }] = await Promise.all([load(), import('./cli/support/api-client.ts')]);
  define(command, () => new ApiClient(config()));
}

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof HangoError ? error.message : error);
  process.exitCode = 1;
}
process.exit();
