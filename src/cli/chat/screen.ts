import { clearScreenDown, cursorTo, moveCursor } from 'node:readline';
import { styleText } from 'node:util';
import stringWidth from 'string-width';
import type { Question } from '../../core/runs/run.ts';
import type { CallData, ResultData } from '../../core/runs/stream/events.ts';
import type { ApiEvent } from '../support/api-client.ts';
import { oneLine, printable } from '../support/terminal.ts';

type TextStyle = 'dim' | 'red' | 'green' | 'bold';

const LONGEST_ACTIVITY = 160;
const DIFF_STYLES: Record<string, TextStyle> = { '+': 'green', '-': 'red' };

/** Prints a line on standard error, which keeps standard output for the answer alone. */
export function printStatus(text: string, style: TextStyle = 'dim'): void {
  const hasColors = process.stderr.isTTY && process.stderr.hasColors();
  console.error(hasColors ? styleText(style, printable(text), { validateStream: false }) : printable(text));
}

/** Shows one run. Text is streamed only to a terminal, because a `text-reset` cannot erase what went into a pipe. */
export class Screen {
  /** The text since the last tool call, which is what a `text-reset` discards. */
  #draft = '';
  /** False once a status line has been printed below the start of the draft. */
  #isErasable = true;
  #isMidLine = false;

  show({ type, data }: ApiEvent): void {
    if (type === 'text-delta') return this.#stream(printable(data.text));
    if (type === 'text-reset') return this.#eraseDraft();
    this.endLine();
    if (type === 'tool-call') this.#draft = '';
    this.#isErasable = this.#draft === '';
    if (type === 'tool-call') printCall(data, '');
    if (type === 'tool-result') printCallResult(data, '  ');
    if (type === 'subagent-started') printStatus(`  subagent: ${oneLine(data.description, LONGEST_ACTIVITY)}`);
    if (type === 'subagent-tool-call') printCall(data, '    ');
    if (type === 'subagent-tool-result') printCallResult(data, '      ');
    if (type === 'subagent-finished') printStatus(`  subagent ${oneLine(data.status)}`);
    if (type === 'file') printStatus(`Sent ${oneLine(data.name)}. To save it: hango files get ${data.id} PATH`, 'bold');
    if (type === 'notice') printStatus(oneLine(data.message));
    if (type === 'question') printQuestion(data);
  }

  endLine(): void {
    if (this.#isMidLine) process.stdout.write('\n');
    this.#isMidLine = false;
  }

  #stream(text: string): void {
    if (!process.stdout.isTTY || !text) return;
    process.stdout.write(text);
    this.#draft += text;
    this.#isMidLine = !text.endsWith('\n');
  }

  #eraseDraft(): void {
    const { stdout } = process;
    if (!this.#draft) return;
    const rowsOf = (line: string): number => Math.max(1, Math.ceil(stringWidth(line) / stdout.columns));
    const rows = this.#draft.split('\n').reduce((sum, line) => sum + rowsOf(line), 0);
    if (this.#isErasable && rows <= stdout.rows && !this.#draft.includes('\t')) {
      cursorTo(stdout, 0);
      moveCursor(stdout, 0, 1 - rows);
      clearScreenDown(stdout);
    } else {
      this.endLine();
      printStatus('That answer broke off. It starts again:');
    }
    this.#draft = '';
    this.#isErasable = true;
    this.#isMidLine = false;
  }
}

function printCall({ name, input }: CallData, indent: string): void {
  printStatus(`${indent}• ${oneLine(`${name} ${JSON.stringify(input)}`, LONGEST_ACTIVITY)}`);
}

function printCallResult({ text, is_error, diff }: ResultData, indent: string): void {
  printStatus(`${indent}${is_error ? 'failed: ' : ''}${oneLine(text, LONGEST_ACTIVITY)}`, is_error ? 'red' : 'dim');
  for (const line of diff?.trimEnd().split('\n') ?? []) printStatus(indent + line, DIFF_STYLES[line.charAt(0)]);
}

function printQuestion({ approval, text, choices }: Question): void {
  printStatus(approval ? `Allow this?\n${text}` : text, 'bold');
  if (!approval)
    for (const [index, choice] of choices.entries()) printStatus(`  ${index + 1}. ${oneLine(choice)}`, 'bold');
}
