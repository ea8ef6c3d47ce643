import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { type Command, Option } from 'commander';
import { codeOf, HangoError } from '../../platform/errors.ts';
import type { ApiClient, ApiRun } from '../support/api-client.ts';
import { collect } from '../support/options.ts';
import type { Connect } from '../support/subcommand.ts';
import { oneLine, print, printable } from '../support/terminal.ts';
import { Keyboard } from './keyboard.ts';
import { watchRun } from './run.ts';
import { note } from './screen.ts';
import { findTarget, type Target, type TargetOptions } from './target.ts';

interface Message {
  input: string;
  attachments: { name: string; data: string }[];
}

/** No run takes more, so reading stops here. The server has the exact limits. */
const MOST_BYTES = 21_000_000;
const INTERRUPTED = 130;
const HELP = '/new starts a new conversation. Ctrl-C stops an answer, and at the prompt leaves.';
const CUT_SHORT = ['max_tokens', 'max_iterations', 'refusal'];

export function define(command: Command, connect: Connect): void {
  command
    .argument('[message]', 'answer this and exit; piped input is added to it')
    .option('-a, --agent <name>', 'a name or id; by default your subscription agent, or else the shared one')
    .addOption(new Option('-s, --session <id>', 'go on in this conversation').conflicts(['continue', 'agent']))
    .option('-c, --continue', 'go on in your latest conversation')
    .option('--attach <file>', 'an image, PDF or text file; repeat it for more', collect)
    .action(async (given: string | undefined, options: TargetOptions & { attach?: string[] }) => {
      const api = connect();
      const attachments = await Promise.all((options.attach ?? []).map(readAttachment));
      const target = await findTarget(api, options);
      const { stdin, stderr } = process;
      if (given === undefined && stdin.isTTY && stderr.isTTY) return converse(api, target, attachments);
      const input = [given, stdin.isTTY ? '' : await readPipe()].filter((part) => part?.trim()).join('\n\n');
      return answerOnce(api, target, { input, attachments });
    });
}

async function answerOnce(api: ApiClient, target: Target, message: Message): Promise<void> {
  if (!message.input && message.attachments.length === 0)
    throw new HangoError('invalid_request', 'There is no message. Give one as an argument, or pipe it in.');
  if (target.waiting)
    throw new HangoError('unanswered', `A question is open there. Answer it with: hango chat -s ${target.sessionId}`);
  // In a pipeline the terminal may belong to another program, such as a pager.
  const hasTerminal = [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY);
  const run = await watchRun(api, send(api, target, message), hasTerminal ? new Keyboard() : undefined);
  await conclude(run);
  if (run.status !== 'succeeded') process.exitCode = run.status === 'cancelled' ? INTERRUPTED : 1;
}

async function converse(api: ApiClient, target: Target, attachments: Message['attachments']): Promise<void> {
  const keyboard = new Keyboard();
  const play = async (starting: Promise<ApiRun>): Promise<void> => {
    try {
      await conclude(await watchRun(api, starting, keyboard));
    } catch (error) {
      if (!(error instanceof HangoError)) throw error;
      note(error.message, 'red');
    }
    note('');
  };
  note(`${oneLine(`${target.agent.name} (${target.agent.model}).`)} ${HELP}`);
  if (target.waiting) await play(Promise.resolve(target.waiting));
  for (let input = await keyboard.readMessage(); input !== undefined; input = await keyboard.readMessage()) {
    const word = input.trim();
    if (word === '/new') {
      target.sessionId = undefined;
      note('New conversation.\n');
    } else if (/^\/[a-z]+$/.test(word)) note(`${HELP}\n`);
    else if (word) await play(send(api, target, { input, attachments: attachments.splice(0) }));
  }
  if (target.sessionId) note(`To go on: hango chat -s ${target.sessionId}`);
}

async function send(api: ApiClient, target: Target, message: Message): Promise<ApiRun> {
  const to = target.sessionId ? { session_id: target.sessionId } : { agent_id: target.agent.id };
  const run = await api.request<ApiRun>('POST', '/v1/runs', { ...to, ...message });
  target.sessionId = run.session_id;
  return run;
}

async function conclude({ status, output, error, stop_reason }: ApiRun): Promise<void> {
  if (status === 'succeeded' && output && !process.stdout.isTTY) await print(printable(output));
  if (status === 'cancelled') note('Cancelled.');
  else if (error) note(oneLine(`${error.message} (${error.code})`), 'red');
  else if (stop_reason && CUT_SHORT.includes(stop_reason)) note(`The answer stopped early (${stop_reason}).`);
}

async function readAttachment(file: string): Promise<Message['attachments'][number]> {
  const unreadable = (error: unknown): never => {
    throw new HangoError('invalid_request', oneLine(`${file} cannot be read (${codeOf(error)}). Check its path.`));
  };
  if ((await stat(file).catch(unreadable)).size > MOST_BYTES) throw tooLarge(file);
  return { name: basename(file), data: await readFile(file, 'base64').catch(unreadable) };
}

async function readPipe(): Promise<string> {
  let text = '';
  for await (const piece of process.stdin.setEncoding('utf8') as AsyncIterable<string>) {
    text += piece;
    if (text.length > MOST_BYTES) throw tooLarge('The input');
  }
  if (text.includes('\0'))
    throw new HangoError('invalid_request', 'The input is not UTF-8 text. Convert it, or use --attach.');
  return text.trimEnd();
}

function tooLarge(what: string): HangoError {
  return new HangoError('invalid_request', oneLine(`${what} is over 20 MB. Send a part of it.`));
}
