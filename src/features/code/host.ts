import { type Cell, type Content, MB, UPLOAD_LIMITS } from '../../core/files/file.ts';
import { truncate } from '../../platform/text/text.ts';
import { withoutFloatNoise } from './numbers.ts';

const MOST_OUTPUT = 100_000;
const MOST_FILES = 10;
const LONGEST_NAME = 255;
export const SAVED_TOO_MUCH = `The files to save come to over ${UPLOAD_LIMITS.totalBytes / MB} MB. Save less.`;

export type InputFile = Content & { name: string };

export type DateMethod = 'toLocaleString' | 'toLocaleDateString' | 'toLocaleTimeString';

/** `format` is the locales and the options that the method was called with. */
type LocaleRequest = { format: unknown[] } & (
  | { type: 'number' | 'bigint'; value: string }
  | { type: 'date'; value: number | null; method: DateMethod }
  | { type: 'compare'; texts: [string, string] }
);

/** All that code can ask for. Code can tamper with what sends these, so a field may hold any JSON. */
export type HostRequest =
  | { type: 'print'; text: string }
  | { type: 'names' }
  | { type: 'text' | 'sheets'; file: number }
  | { type: 'rows'; file: number; sheet: number }
  | { type: 'save'; name: string; content: string | Cell[][] }
  | LocaleRequest;

/** The outside of the sandbox: it answers the code's requests, and collects what the code prints and saves. */
export class Host {
  output = '';
  /** What `saveFile` was given, by name. It is converted only once the code has succeeded. */
  readonly drafts = new Map<string, string | Cell[][]>();
  /** The message for the first cap that the code has passed. From then on the run has failed, whatever it catches. */
  stopped: string | undefined;
  readonly #draftSizes = new Map<string, number>();

  constructor(private readonly files: InputFile[]) {}

  stop(message: string): void {
    this.stopped ??= message;
  }

  /** Takes and gives JSON, so that no object crosses the boundary. What it throws is thrown in the code. */
  answer(json: string): string {
    const reply = this.stopped ? null : this.#reply(JSON.parse(json) as HostRequest, json.length);
    if (this.stopped) throw new Error(this.stopped);
    return JSON.stringify(reply ?? null);
  }

  #reply(asked: HostRequest, size: number): unknown {
    switch (asked.type) {
      case 'print':
        return this.#print(asked.text);
      case 'names':
        return this.files.map(({ name }) => name);
      case 'text':
        return this.files[asked.file]?.text;
      case 'sheets':
        return this.files[asked.file]?.sheets?.map(({ name }) => name);
      case 'rows':
        return this.files[asked.file]?.sheets?.[asked.sheet]?.rows;
      case 'save':
        return this.#save(String(asked.name), asked.content, size);
      default:
        return localised(asked);
    }
  }

  #print(text: string): void {
    this.output += `${text}\n`;
    if (this.output.length <= MOST_OUTPUT + 1) return;
    this.output = truncate(this.output, MOST_OUTPUT);
    this.stop(`The code was stopped at ${MOST_OUTPUT} characters of output. Print a summary, or use saveFile.`);
  }

  #save(name: string, content: string | Cell[][], size: number): void {
    if (name.length > LONGEST_NAME) throw new Error('saveFile takes a short name first, and then the content.');
    this.#draftSizes.set(name, size);
    const sizes = [...this.#draftSizes.values()];
    if (sizes.length > MOST_FILES) return this.stop(`The code may save at most ${MOST_FILES} files. Combine them.`);
    if (sizes.reduce((sum, each) => sum + each) > UPLOAD_LIMITS.totalBytes) return this.stop(SAVED_TOO_MUCH);
    const tidy = (cell: Cell): Cell =>
      typeof cell === 'number' ? Number(withoutFloatNoise(String(cell))) : String(cell ?? '');
    this.drafts.set(
      name,
      typeof content === 'string' ? withoutFloatNoise(content) : content.map((row) => row.map(tidy)),
    );
  }
}

/** QuickJS knows no languages, and would ignore the locale and options that these methods are given. */
function localised(asked: LocaleRequest): string | number {
  const locales = (asked.format[0] ?? 'en-US') as string;
  const options = asked.format[1] ?? {};
  if (asked.type === 'compare') return String(asked.texts[0]).localeCompare(asked.texts[1], locales, options);
  if (asked.type !== 'date')
    return (asked.type === 'bigint' ? BigInt(asked.value) : Number(asked.value)).toLocaleString(locales, options);
  // The method is named by the sandbox, so it is never looked up by that name.
  const date = new Date(asked.value ?? Number.NaN);
  if (asked.method === 'toLocaleDateString') return date.toLocaleDateString(locales, options);
  if (asked.method === 'toLocaleTimeString') return date.toLocaleTimeString(locales, options);
  return date.toLocaleString(locales, options);
}
