import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { type Command, Option } from 'commander';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { ApiClient, type ApiRun } from '../support/api-client.ts';
import { collect } from '../support/settings.ts';
import { oneLine, print, printable } from '../support/terminal.ts';
import { Keyboard } from './keyboard.ts';
import { printStatus } from './screen.ts';
import { type ChatOptions, type ChatSession, findChatSession, type UserInput } from './session.ts';
import { watchRun } from './watch-run.ts';

/** A little over what the server accepts, so that a huge file or pipe is not read into memory for nothing. */
const MAX_INPUT_BYTES = 21_000_000;
const EXIT_INTERRUPTED = 130;
const HELP = '/new starts a new conversation. Ctrl-C stops an answer, and at the prompt leaves.';
const EARLY_STOPS = ['max_tokens', 'max_iterations', 'refusal'];

export function defineChat(command: Command): void {
  command
    .argument('[message]', 'answer this and exit; piped input is added to it')
    .option('-a, --agent <name>', 'a name or id; by default your subscription agent, or else the shared one')
    .addOption(new Option('-s, --session <id>', 'go on in this conversation').conflicts(['continue', 'agent']))
    .option('-c, --continue', 'go on in your latest conversation')
    .option('--attach <file>', 'a file of any type; repeat it for more', collect)
    .action(async (given: string | undefined, options: ChatOptions & { attach?: string[] }) => {
      const api = new ApiClient();
      const attachments = await Promise.all((options.attach ?? []).map(readFileToAttach));
      const session = await findChatSession(api, options);
      const { stdin, stderr } = process;
      if (given === undefined && stdin.isTTY && stderr.isTTY) return chatInteractively(session, attachments);
      const input = [given, stdin.isTTY ? '' : await readPipe()].filter((part) => part?.trim()).join('\n\n');
      return answerOnce(session, { input, attachments });
    });
}

async function answerOnce(session: ChatSession, message: UserInput): Promise<void> {
  const { api, waiting, sessionId } = session;
  if (!message.input && message.attachments.length === 0)
    throw new HangoError('invalid_request', 'There is no message. Give one as an argument, or pipe it in.');
  if (waiting)
    throw new HangoError('unanswered', `A question is open there. Answer it with: hango chat -s ${sessionId}`);
  // In a pipeline the terminal may belong to another program, such as a pager.
  const hasTerminal = [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY);
  const run = await watchRun(api, session.send(message), hasTerminal ? new Keyboard() : undefined);
  await printOutcome(run);
  if (run.status !== 'succeeded') process.exitCode = run.status === 'cancelled' ? EXIT_INTERRUPTED : 1;
}

async function chatInteractively(session: ChatSession, attachments: UserInput['attachments']): Promise<void> {
  const { api, agent, waiting } = session;
  const keyboard = new Keyboard();
  const showRun = async (starting: Promise<ApiRun>): Promise<void> => {
    try {
      await printOutcome(await watchRun(api, starting, keyboard));
    } catch (error) {
      if (!(error instanceof HangoError)) throw error;
      printStatus(error.message, 'red');
    }
    printStatus('');
  };
  printStatus(`${oneLine(`${agent.name} (${agent.model}).`)} ${HELP}`);
  if (waiting) await showRun(Promise.resolve(waiting));
  for (let input = await keyboard.readMessage(); input !== undefined; input = await keyboard.readMessage()) {
    const word = input.trim();
    if (word === '/new') {
      session.sessionId = undefined;
      printStatus('New conversation.\n');
    } else if (/^\/[a-z]+$/.test(word)) printStatus(`${HELP}\n`);
    else if (word) await showRun(session.send({ input, attachments: attachments.splice(0) }));
  }
  if (session.sessionId) printStatus(`To go on: hango chat -s ${session.sessionId}`);
}

async function printOutcome({ status, output, error, stop_reason }: ApiRun): Promise<void> {
  if (status === 'succeeded' && output && !process.stdout.isTTY) await print(printable(output));
  if (status === 'cancelled') printStatus('Cancelled.');
  else if (error) printStatus(oneLine(`${error.message} (${error.code})`), 'red');
  else if (EARLY_STOPS.includes(stop_reason ?? '')) printStatus(`The answer stopped early (${stop_reason}).`);
}

async function readFileToAttach(file: string): Promise<UserInput['attachments'][number]> {
  const unreadable = (error: unknown): never => {
    throw new HangoError('invalid_request', oneLine(`${file} cannot be read (${codeOf(error)}). Check its path.`));
  };
  if ((await stat(file).catch(unreadable)).size > MAX_INPUT_BYTES) throw tooLarge(file);
  return { name: basename(file), data: await readFile(file, 'base64').catch(unreadable) };
}

async function readPipe(): Promise<string> {
  let text = '';
  for await (const piece of process.stdin.setEncoding('utf8') as AsyncIterable<string>) {
    text += piece;
    if (text.length > MAX_INPUT_BYTES) throw tooLarge('The input');
  }
  if (text.includes('\0'))
    throw new HangoError('invalid_request', 'The input is not UTF-8 text. Convert it, or use --attach.');
  return text.trimEnd();
}

function tooLarge(what: string): HangoError {
  return new HangoError('invalid_request', oneLine(`${what} is over 20 MB. Send a part of it.`));
}
