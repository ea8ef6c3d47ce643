import { EventEmitter } from 'node:events';
import { createInterface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';

const CTRL_C = '\x03';
const MARK_PASTES = { on: '\x1b[?2004h', off: '\x1b[?2004l' };

/** Holds the terminal for a whole chat. Emits `interrupt` for a Ctrl-C while no prompt is open. */
export class Keyboard extends EventEmitter {
  readonly #history: string[] = [];
  #prompt: PassThrough | undefined;
  #typedAhead = '';

  constructor() {
    super();
    process.stdin.setRawMode(true).setEncoding('utf8');
    process.stdin.on('data', (keys: string) => this.#take(keys));
    process.stderr.write(MARK_PASTES.on);
    process.once('exit', () => process.stderr.write(MARK_PASTES.off));
  }

  /** Starts with what was typed during the last run. Undefined after Ctrl-C or Ctrl-D on an empty prompt. */
  readMessage(): Promise<string | undefined> {
    const message = this.read('> ');
    this.#prompt?.write(this.#typedAhead);
    this.#typedAhead = '';
    return message;
  }

  /** Takes only what is typed from now on, so nothing is approved unseen. Ctrl-C on a draft gives an empty text. */
  read(prompt: string, signal?: AbortSignal): Promise<string | undefined> {
    const input = new PassThrough();
    const editor = createInterface({ input, output: process.stderr, terminal: true, prompt, history: this.#history });
    const lines: string[] = [];
    let isPasting = false;
    this.#prompt = input;
    return new Promise((resolve) => {
      const finish = (text: string | undefined): void => {
        if (this.#prompt !== input) return;
        this.#prompt = undefined;
        if (!text) process.stderr.write('\n');
        editor.close();
        resolve(text);
      };
      input.on('keypress', (_, { name }: Key) => {
        if (name === 'paste-start' || name === 'paste-end') isPasting = name === 'paste-start';
      });
      editor.on('line', (line) => {
        lines.push(line);
        editor.setPrompt('');
        // Where the terminal does not mark a paste, its lines still arrive together.
        if (!isPasting) setImmediate(() => editor.line === '' && finish(lines.join('\n')));
      });
      editor.on('SIGINT', () => finish(editor.line || lines.length > 0 ? '' : undefined));
      editor.on('SIGTSTP', () => {});
      editor.on('close', () => finish(undefined));
      signal?.addEventListener('abort', () => finish(undefined));
      editor.prompt();
    });
  }

  #take(keys: string): void {
    if (this.#prompt) return void this.#prompt.write(keys);
    this.#typedAhead += keys.replaceAll(CTRL_C, '');
    if (keys.includes(CTRL_C)) this.emit('interrupt');
  }
}
