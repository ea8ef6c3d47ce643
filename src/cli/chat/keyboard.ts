import { EventEmitter } from 'node:events';
import { createInterface, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';

const CTRL_C = '\x03';
const BRACKETED_PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l' };

/** Reads the terminal in raw mode for a whole chat. Emits `interrupt` for a Ctrl-C while no prompt is open. */
export class Keyboard extends EventEmitter {
  readonly #history: string[] = [];
  #prompt: PassThrough | undefined;
  #typedAhead = '';

  constructor() {
    super();
    process.stdin.setRawMode(true).setEncoding('utf8');
    process.stdin.on('data', (keys: string) => this.#onKeys(keys));
    process.stderr.write(BRACKETED_PASTE.on);
    process.once('exit', () => process.stderr.write(BRACKETED_PASTE.off));
  }

  /** Like `read`, but the message starts with what was typed during the last run. */
  readMessage(): Promise<string | undefined> {
    const message = this.read('> ');
    this.#prompt?.write(this.#typedAhead);
    this.#typedAhead = '';
    return message;
  }

  /**
   * Reads only what is typed from now on, so that an earlier keystroke cannot approve a call. Ctrl-C discards a draft
   * and gives ''. On an empty prompt, Ctrl-C and Ctrl-D give undefined.
   */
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
        // Without bracketed paste, the lines of a paste still arrive in one tick, so wait a tick for more.
        if (!isPasting) setImmediate(() => editor.line === '' && finish(lines.join('\n')));
      });
      editor.on('SIGINT', () => finish(editor.line || lines.length > 0 ? '' : undefined));
      editor.on('SIGTSTP', () => {});
      editor.on('close', () => finish(undefined));
      signal?.addEventListener('abort', () => finish(undefined));
      editor.prompt();
    });
  }

  #onKeys(keys: string): void {
    if (this.#prompt) return void this.#prompt.write(keys);
    this.#typedAhead += keys.replaceAll(CTRL_C, '');
    if (keys.includes(CTRL_C)) this.emit('interrupt');
  }
}
