import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import { ApiClient } from '../support/api-client.ts';
import { oneLine, print, printable, printableJson } from '../support/terminal.ts';

/** What a subcommand prints: `json` with `--json`, and otherwise `text`. */
export type Output = { json: unknown; text: string };
/** The values of a subcommand's options, by their names in camel case. A flag such as `yes` is only set or not. */
export type Options = Partial<Record<string, string>>;
type ApiCall<Outcome> = (api: ApiClient, options: Options, ...args: string[]) => Promise<Outcome>;

export interface Deletion {
  listPath: string;
  id: string;
  /** Completes "Really …?", such as "delete the agent cook". */
  action: string;
  done: string;
}

/** Makes `command` call `action` with a client of the API, and print what it returns. */
export function withAction(command: Command, action: ApiCall<Output>, jsonHelp: string = 'print JSON'): Command {
  return command.option('--json', jsonHelp).action(async () => {
    const { json: asJson, ...options } = command.opts<Options>();
    const { json, text } = await action(new ApiClient(), options, ...command.args);
    await print(asJson ? printableJson(json) : printable(text));
  });
}

export function subcommand(parent: Command, usage: string, description: string, action: ApiCall<Output>): Command {
  return withAction(parent.command(usage).description(description), action);
}

/** Adds a subcommand that deletes what `find` returns, once the person has agreed or has given `--yes`. */
export function deleteCommand(parent: Command, usage: string, description: string, find: ApiCall<Deletion>): void {
  subcommand(parent, usage, description, async (api, options, ...args) => {
    const { listPath, id, action, done } = await find(api, options, ...args);
    if (!options.yes) await confirm(action);
    await api.request('DELETE', `${listPath}/${id}`);
    return { json: { id, deleted: true }, text: done };
  }).option('-y, --yes', 'do not ask first');
}

async function confirm(action: string): Promise<void> {
  if (!process.stdin.isTTY) throw new HangoError('unconfirmed', oneLine(`Add --yes to ${action}.`));
  const prompt = `${oneLine(`Really ${action}?`)} [y/N] `;
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt });
  lines.prompt();
  const answer = await new Promise<string>((resolve) => lines.on('line', resolve).on('close', () => resolve('')));
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new HangoError('unconfirmed', 'Nothing was changed.');
}

/** Returns the fields of an edit, or throws if none is set. */
export function requireChange(fields: object): object {
  if (Object.values(fields).some((value) => value !== undefined)) return fields;
  throw new HangoError('invalid_request', 'Say what to change. --help lists the options.');
}
