import { PAGE_SIZE, UPLOAD_LIMITS, type Upload } from '../../core/files/file.ts';
import { contentOf } from '../../core/files/readers/content.ts';
import { writeFile } from '../../core/files/writers/write.ts';
import { HangoError } from '../../platform/errors.ts';
import { clean } from '../../platform/text/text.ts';
import { execute } from './engine.ts';
import { Host, type InputFile, SAVED_TOO_MUCH } from './host.ts';
import { withoutFloatNoise } from './numbers.ts';

const TIME_LIMIT_MS = 10_000;

export interface CodeRequest {
  code: string;
  files: Upload[];
  timeLimitMs?: number;
}

export interface CodeResult {
  text: string;
  isError: boolean;
  saved: Upload[];
}

export default async function run({ code, files, timeLimitMs = TIME_LIMIT_MS }: CodeRequest): Promise<CodeResult> {
  const inputs: InputFile[] = [];
  for (const file of files) inputs.push({ name: file.name, ...(await contentOf(file)) });
  const host = new Host(inputs);
  const outcome = (await execute(code, host, timeLimitMs)) ?? (await convertAll(host.drafts));
  const isError = typeof outcome === 'string';

  const lines = inputs.flatMap(({ remark }, index) => (remark ? [`[files[${index}]: ${remark}]`] : []));
  if (host.output) lines.push(withoutFloatNoise(host.output.replace(/\n$/, '')));
  // The model is shown only the first page of a long result, so there the failure goes first.
  const failureAt = host.output.length > PAGE_SIZE ? 0 : lines.length;
  if (isError) lines.splice(failureAt, 0, host.drafts.size > 0 ? `${outcome}\nNo file was saved.` : outcome);
  else if (!host.output.trim() && outcome.length === 0) lines.push('The code printed nothing. Use console.log.');
  return { text: clean(lines.join('\n')), isError, saved: isError ? [] : outcome };
}

/** Gives the files, or the reason why one of them cannot be made. */
async function convertAll(drafts: Host['drafts']): Promise<Upload[] | string> {
  const saved: Upload[] = [];
  let bytes = 0;
  for (const [name, content] of drafts) {
    try {
      const file = await writeFile(name, content);
      bytes += file.bytes.length;
      saved.push(file);
    } catch (error) {
      if (error instanceof HangoError) return `saveFile(${JSON.stringify(name)}) failed. ${error.message}`;
      throw error;
    }
    if (bytes > UPLOAD_LIMITS.totalBytes) return SAVED_TOO_MUCH;
  }
  return saved;
}
