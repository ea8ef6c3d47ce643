import { z } from 'zod';

const marks = z.object({
  provenance: z
    .array(z.enum(['other_person', 'outside', 'influenced']))
    .optional()
    .describe(
      "Set when someone besides the person and hango had a say in it. `other_person`: another person's words. `outside`: from a page, a file or another party's tool. `influenced`: a model wrote it with any of these, or with someone else's instructions, in its prompt.",
    ),
  addresses: z
    .array(z.string())
    .optional()
    .describe('The web addresses in it that no model has made up, without their scheme.'),
  shows: z.array(z.string()).optional().describe('The ids of the stored things that it shows, such as memories.'),
});

/** What a block records of where its words came from, so that nothing has to be read back out of its text. */
export type Marks = z.infer<typeof marks>;

const textBlock = z.object({ type: z.literal('text'), text: z.string(), ...marks.shape });

const noteBlock = z
  .object({ type: z.literal('note'), text: z.string(), ...marks.shape })
  .describe('What hango tells the model beside a message, such as the time.');

export const fileInfo = z.object({ id: z.string(), name: z.string(), media_type: z.string(), size: z.number() });

const attachmentBlock = z.object({
  type: z.literal('attachment'),
  ...fileInfo.shape,
  page: z.number().optional().describe('It stands for the picture of this one page.'),
  ...marks.shape,
});

const toolCallBlock = z.object({
  type: z.literal('tool_call'),
  id: z.string(),
  name: z.string(),
  input: z.unknown(),
  ...marks.shape,
});

const toolResultBlock = z.object({
  type: z.literal('tool_result'),
  call_id: z.string(),
  name: z.string(),
  text: z.string(),
  is_error: z.boolean(),
  files: z.array(attachmentBlock).optional().describe('Files that the tool returned, which the model is shown too.'),
  sent: fileInfo.optional().describe('The file that the call sent to the person.'),
  diff: z.string().optional().describe('For a file edit: what changed, as a unified diff.'),
  ...marks.shape,
});

const providerBlock = z
  .object({ type: z.literal('provider'), provider: z.string(), binding: z.string(), data: z.unknown(), ...marks.shape })
  .describe(
    'A part that only one provider understands, such as thinking. It is valid for the prompt named by `binding`.',
  );

export const block = z.discriminatedUnion('type', [
  textBlock,
  noteBlock,
  attachmentBlock,
  toolCallBlock,
  toolResultBlock,
  providerBlock,
]);

export type Block = z.infer<typeof block>;
export type FileInfo = z.infer<typeof fileInfo>;
export type AttachmentBlock = z.infer<typeof attachmentBlock>;
export type ToolCallBlock = z.infer<typeof toolCallBlock>;
export type ToolResultBlock = z.infer<typeof toolResultBlock>;

/** A message never changes, and it names its parent, so its id stands for the whole history up to it. */
export interface Message {
  id: string;
  parentId: string | null;
  runId: string | null;
  /** A `tool` message holds exactly one result. */
  role: 'user' | 'assistant' | 'tool';
  /** Who wrote a `user` message. */
  authorId: string | null;
  content: Block[];
  /** It stands for everything before it, which a model is no longer shown. */
  summary?: boolean;
  /** For an answer on the loop: the size of its prompt and itself, as the provider counted. */
  contextTokens?: number | null;
}

export function textOf(content: readonly Block[]): string {
  return content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** The files of a message, whether a person sent them or a tool returned them. */
export function filesOf(content: readonly Block[]): AttachmentBlock[] {
  return content.flatMap((part) =>
    part.type === 'attachment' ? part : part.type === 'tool_result' ? (part.files ?? []) : [],
  );
}

export function callsOf(content: readonly Block[]): ToolCallBlock[] {
  return content.filter((part) => part.type === 'tool_call');
}

/** The calls at the end of `history` that have no result yet. */
export function openCalls(history: readonly Message[]): ToolCallBlock[] {
  const asking = history.findLastIndex((message) => message.role !== 'tool');
  const results = history.slice(asking + 1).flatMap((message) => message.content);
  const answered = new Set(results.map((part) => part.type === 'tool_result' && part.call_id));
  return callsOf(history[asking]?.content ?? []).filter((call) => !answered.has(call.id));
}
