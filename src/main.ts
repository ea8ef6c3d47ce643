#!/usr/bin/env node
import { Command } from 'commander';
import { HangoError } from './common/errors.ts';
import { version } from './common/package.ts';
import { type Config, parseConfig } from './config/config.ts';
import { loadEnvironment } from './config/env-file.ts';

const config = (): Config => parseConfig(loadEnvironment(process.cwd(), process.env));
const collect = (value: string, earlier?: string[]): string[] => [...(earlier ?? []), value];

// Each subcommand is imported when it is called, so none pays for loading another.
const program = new Command('hango').description('A self-hosted agent server for a household.').version(version);

program
  .command('serve')
  .description('run the server, with settings from the environment and .env')
  .action(async () => (await import('./commands/serve.ts')).serve(config()));

program
  .command('backup')
  .description('write a backup, also while hango is serving, and print its path')
  .argument('[file]', 'a new file; by default one in the data folder')
  .action(async (file?: string) => (await import('./commands/backup.ts')).backup(config(), file));

program
  .command('restore')
  .description('load a backup into the private cluster or DATABASE_URL, while hango is stopped')
  .argument('<file>', 'a file from `hango backup`')
  .option('--replace', 'save the data that is there, then restore over it', false)
  .action(async (file: string, { replace }: { replace: boolean }) =>
    (await import('./commands/restore.ts')).restore(config(), file, replace),
  );

program
  .command('eval')
  .description('play a file of cases on agents, and compare them')
  .argument('<file>', 'YAML or JSON, like examples/eval.yaml')
  .requiredOption('--agent <name>', 'a name or id; repeat it to compare', collect)
  .option('--json', 'print JSON', false)
  .action(async (file: string, options: { agent: string[]; json: boolean }) =>
    (await import('./commands/eval.ts')).evaluate(config(), file, options),
  );

program
  .command('trace')
  .description("print a run's timeline from the database")
  .argument('<run-id>')
  .option('--json', 'print JSON', false)
  .action(async (runId: string, { json }: { json: boolean }) =>
    (await import('./commands/trace.ts')).trace(config(), runId, json),
  );

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof HangoError ? error.message : error);
  process.exitCode = 1;
}
process.exit();
