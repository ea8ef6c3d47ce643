import { clearScreenDown, cursorTo, moveCursor } from 'node:readline';
import { styleText } from 'node:util';
import stringWidth from 'string-width';
import type { Question } from '../../core/runs/run.ts';
import type { CallData, ResultData } from '../../core/runs/stream/events.ts';
import type { ApiEvent } from '../support/api-client.ts';
import { oneLine, printable } from '../support/terminal.ts';

type Style = 'dim' | 'red' | 'green' | 'bold';

const LONGEST_ACTIVITY = 160;
const DIFF_STYLES: Record<string, Style> = { '+': 'green', '-': 'red' };

/** Says something beside the answer, on stderr. */
export function note(text: string, style: Style = 'dim'): void {
  const hasColors = process.stderr.isTTY && process.stderr.hasColors();
  console.error(hasColors ? styleText(style, printable(text), { validateStream: false }) : printable(text));
}

/** Shows one run. Text is streamed only to a terminal: a pipe could not give back what a reset takes. */
export class Screen {
  /** What a reset would take back. */
  #draft = '';
  #isErasable = true;
  #isMidLine = false;

  show({ type, data }: ApiEvent): void {
    if (type === 'text-delta') return this.#stream(printable(data.text));
    if (type === 'text-reset') return this.#takeBack();
    this.endLine();
    if (type === 'tool-call') this.#draft = '';
    this.#isErasable = this.#draft === '';
    if (type === 'tool-call') showCall(data, '');
    if (type === 'tool-result') showResult(data, '  ');
    if (type === 'subagent-started') note(`  subagent: ${oneLine(data.description, LONGEST_ACTIVITY)}`);
    if (type === 'subagent-tool-call') showCall(data, '    ');
    if (type === 'subagent-tool-result') showResult(data, '      ');
    if (type === 'subagent-finished') note(`  subagent ${oneLine(data.status)}`);
    if (type === 'notice') note(oneLine(data.message));
    if (type === 'question') showQuestion(data);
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

  #takeBack(): void {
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
      note('That answer broke off. It starts again:');
    }
    this.#draft = '';
    this.#isErasable = true;
    this.#isMidLine = false;
  }
}

function showCall({ name, input }: CallData, indent: string): void {
  note(`${indent}• ${oneLine(`${name} ${JSON.stringify(input)}`, LONGEST_ACTIVITY)}`);
}

function showResult({ text, is_error, diff }: ResultData, indent: string): void {
  note(`${indent}${is_error ? 'failed: ' : ''}${oneLine(text, LONGEST_ACTIVITY)}`, is_error ? 'red' : 'dim');
  for (const line of diff?.trimEnd().split('\n') ?? []) note(indent + line, DIFF_STYLES[line.charAt(0)]);
}

function showQuestion({ approval, text, choices }: Question): void {
  note(approval ? `Allow this?\n${text}` : text, 'bold');
  if (!approval) for (const [index, choice] of choices.entries()) note(`  ${index + 1}. ${oneLine(choice)}`, 'bold');
}
