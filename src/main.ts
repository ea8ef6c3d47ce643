import { existsSync } from 'node:fs';
import { Command } from 'commander';
import type { InitOptions } from './cli/init/answers.ts';
import { collect, loadConfig, warnOfNearMisses } from './cli/support/settings.ts';
import { HangoError } from './platform/errors.ts';
import { version } from './platform/package.ts';

// Each command's module is imported only when the command is called, so that commands start quickly.
const program = new Command('hango').description('A self-hosted agent server for a household.').version(version);

program
  .command('serve')
  .description('run the server, with settings from the environment and .env')
  .action(async () => {
    if (process.stdin.isTTY && process.stdout.isTTY && !existsSync('.env'))
      await (await import('./cli/init/command.ts')).offerInit(loadConfig());
    await (await import('./cli/serve.ts')).serve(loadConfig());
  });

program
  .command('init')
  .description('ask for keys, write .env, and make the database and your account')
  .option('-y, --yes', "ask nothing, and save hango's settings from the environment")
  .option('--stdin', 'as --yes, and also save NAME=value lines from standard input')
  .option('--subscription', 'run your own chats on your Claude subscription; read docs/subscription.md first')
  .option('--no-subscription', 'turn the subscription off')
  .option('--openai-model <name>', 'move the first agent to this model of the OpenAI-compatible server')
  .action(async (options: InitOptions) => {
    warnOfNearMisses();
    await (await import('./cli/init/command.ts')).init(options);
    // `--stdin` may have saved misspelt names in .env.
    warnOfNearMisses();
  });

program
  .command('doctor')
  .description('check the settings and all that they point to, and name the fix for each failure')
  .option('--json', 'print JSON', false)
  .action(async ({ json }: { json: boolean }) => (await import('./cli/doctor/command.ts')).doctor(json));

program
  .command('recover')
  .description("on the host: revoke a person's keys, print a new one, and tell them")
  .argument('[person]', 'a name or id; by default the first admin')
  .option('--invite', 'print a Telegram invite instead', false)
  .action(async (person: string | undefined, { invite }: { invite: boolean }) =>
    (await import('./cli/recover.ts')).recover(loadConfig(), person, invite),
  );

program
  .command('backup')
  .description('write a backup, also while hango is serving, and print its path')
  .argument('[file]', 'a new file; by default one in the data folder')
  .action(async (file?: string) => (await import('./cli/backup.ts')).backup(loadConfig(), file));

program
  .command('restore')
  .description('load a backup into the private cluster or DATABASE_URL, while hango is stopped')
  .argument('<file>', 'a file from `hango backup`')
  .option('--replace', 'save the data that is there, then restore over it', false)
  .action(async (file: string, { replace }: { replace: boolean }) =>
    (await import('./cli/restore.ts')).restore(loadConfig(), file, replace),
  );

program
  .command('eval')
  .description('run a file of cases on agents, and compare them')
  .argument('<file>', 'YAML or JSON, like examples/eval.yaml')
  .requiredOption('--agent <name>', 'a name or id; repeat it to compare', collect)
  .option('--json', 'print JSON', false)
  .action(async (file: string, options: { agent: string[]; json: boolean }) =>
    (await import('./cli/eval/command.ts')).evaluate(loadConfig(), file, options),
  );

program
  .command('trace')
  .description("print a run's timeline from the database")
  .argument('<run-id>')
  .option('--json', 'print JSON', false)
  .action(async (runId: string, { json }: { json: boolean }) =>
    (await import('./cli/trace.ts')).trace(loadConfig(), runId, json),
  );

// The clients of the HTTP API define their own options and subcommands, so the one that is called is loaded up front.
const clientCommands = [
  [
    'chat',
    'chat with an agent, on a terminal or in a pipe',
    async () => (await import('./cli/chat/command.ts')).defineChat,
  ],
  ['files', 'list, save and delete your files', async () => (await import('./cli/admin/files.ts')).defineFiles],
  ['users', 'list, add, edit and remove people', async () => (await import('./cli/admin/users.ts')).defineUsers],
  ['invites', 'invite people to Telegram', async () => (await import('./cli/admin/keys.ts')).defineInvites],
  ['keys', 'list, create and revoke API keys', async () => (await import('./cli/admin/keys.ts')).defineKeys],
  ['agents', 'list, create, edit and delete agents', async () => (await import('./cli/admin/agents.ts')).defineAgents],
  ['usage', "print a month's tokens and cost", async () => (await import('./cli/admin/usage.ts')).defineUsage],
] as const;

for (const [name, description, load] of clientCommands) {
  const command = program.command(name).description(description);
  // As in `hango NAME` or `hango help NAME`.
  if (process.argv.slice(2, 4).includes(name)) (await load())(command);
}

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof HangoError ? error.message : error);
  process.exitCode = 1;
}
process.exit();
