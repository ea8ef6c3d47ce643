import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import type { ApiClient } from './api-client.ts';
import { oneLine, print, printable, printableJson } from './terminal.ts';

/** Reads the settings, so it is called only once a subcommand runs. */
export type Connect = () => ApiClient;

export interface Output {
  json?: boolean;
}

export interface Removal extends Output {
  yes?: boolean;
}

export function subcommand(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description).option('--json', 'print JSON');
}

export function removal(parent: Command, usage: string, description: string): Command {
  return subcommand(parent, usage, description).option('-y, --yes', 'do not ask first');
}

export function show({ json }: Output, value: unknown, text: string): Promise<void> {
  return print(json ? printableJson(value) : printable(text));
}

/** Throws unless `--yes` was given or the person at the terminal agrees to `action`, such as "delete the agent". */
export async function confirm({ yes }: Removal, action: string): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new HangoError('unconfirmed', oneLine(`Add --yes to ${action}.`));
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    lines.on('line', resolve).on('close', () => resolve(''));
    lines.setPrompt(`${oneLine(`Really ${action}?`)} [y/N] `);
    lines.prompt();
  });
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new HangoError('unconfirmed', 'Nothing was changed.');
}

/** The fields of an edit, of which there must be one. */
export function changes(fields: object): object {
  if (Object.values(fields).some((value) => value !== undefined)) return fields;
  throw new HangoError('invalid_request', 'Say what to change. --help lists the options.');
}
