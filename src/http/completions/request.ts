import { z } from 'zod';
import type { Upload } from '../../core/files/file.ts';
import { inputText, type RunRequest } from '../../core/runs/queue/create.ts';
import type { Seed } from '../../core/runs/queue/throwaway.ts';
import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { HangoError } from '../../platform/errors.ts';
import { decodeDataUrl } from '../base64.ts';
import { fileField } from '../bodies.ts';

const dataUrl = fileField(decodeDataUrl, 'must be a base64 data: URL; hango fetches no address for you');

const part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: inputText }),
  z.object({ type: z.literal('refusal'), refusal: inputText }),
  z.object({ type: z.literal('image_url'), image_url: z.object({ url: dataUrl }) }),
  z.object({
    type: z.literal('file'),
    file: z.object({ filename: z.string().max(255).default('file'), file_data: dataUrl }),
  }),
]);

const message = z.object({
  role: z.enum(['system', 'developer', 'user', 'assistant', 'tool', 'function']),
  content: z.preprocess(
    (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? [])),
    z.array(part),
  ),
});

/** Other fields, such as `temperature` and `tools`, are accepted and left unused: the agent decides those things. */
export const completionBody = z.object({
  model: z.string().describe("An agent's name, or a model."),
  messages: z.array(message).min(1).max(5000),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().optional() }).nullish(),
  n: z.literal(1, 'must be 1').nullish(),
  tool_choice: z.enum(['auto', 'none'], "cannot be forced: an agent uses its own tools, not the client's").nullish(),
  response_format: z.looseObject({ type: z.string() }).nullish(),
});

type Body = z.infer<typeof completionBody>;

/** The client's last message is the run's input, and those before it are its history. */
export function conversationOf({ messages, response_format }: Body): {
  seeds: Seed[];
  input: Pick<RunRequest, 'text' | 'notes'> & { uploads: Upload[] };
} {
  const last = messages.findLastIndex(({ role }) => role !== 'system' && role !== 'developer');
  const asked = messages[last];
  if (asked?.role !== 'user')
    throw new HangoError('invalid_request', 'messages: the last one must have the role user.');
  const seeds = messages.toSpliced(last, 1).map(({ role, content }): Seed => {
    const { text, uploads } = splitContent(content);
    if (role === 'assistant') return { role, content: [{ type: 'text', text }], uploads: [] };
    if (role === 'user') return { role, content: [{ type: 'text', text }], uploads };
    const isResult = role === 'tool' || role === 'function';
    const source = isResult ? "A tool's result in the person's app" : "Instructions from the person's app";
    return {
      role: 'user',
      content: [{ type: 'note', text: `[${source}]\n${text}`, ...(isResult && OUTSIDE) }],
      uploads,
    };
  });
  const wantsJson = response_format && response_format.type !== 'text';
  const notes = wantsJson
    ? [`Answer with nothing but JSON, without a code fence, in this format: ${JSON.stringify(response_format)}`]
    : [];
  return { seeds, input: { ...splitContent(asked.content), notes } };
}

function splitContent(parts: z.infer<typeof part>[]): { text: string; uploads: Upload[] } {
  return {
    text: parts.flatMap((each) => (each.type === 'text' ? each.text : [])).join('\n'),
    uploads: parts.flatMap((each) => {
      if (each.type === 'image_url') return { name: 'image', bytes: each.image_url.url };
      return each.type === 'file' ? { name: each.file.filename, bytes: each.file.file_data } : [];
    }),
  };
}
