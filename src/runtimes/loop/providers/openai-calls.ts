import { randomBytes } from 'node:crypto';
import type { ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { ToolCallBlock } from '../../../core/sessions/message.ts';

/** Some servers leave out the index. */
type Fragment = Partial<ChatCompletionChunk.Choice.Delta.ToolCall> & { extra_content?: unknown };

interface Draft {
  index: number | undefined;
  id: string | undefined;
  name: string;
  json: string;
  extra: unknown;
}

/** Joins the fragments of tool calls, whether they come by index, by id, interleaved or whole. */
export class CallAssembler {
  readonly #drafts: Draft[] = [];

  /** Returns the arguments that the fragment adds. */
  add({ index, id, function: named, extra_content: extra }: Fragment): string {
    const name = named?.name ?? '';
    const given: unknown = named?.arguments ?? '';
    const json = typeof given === 'string' ? given : JSON.stringify(given);
    const inPlace = this.#drafts.filter((draft) => typeof index !== 'number' || draft.index === index);
    const draft = inPlace.findLast((known) => id && known.id === id) ?? inPlace.at(-1);
    // A second name in the same place starts another call, unless the server merely repeats it with each fragment.
    const isAnother = draft?.name && name && ((id && id !== draft.id) || (json && parse(draft.json) !== undefined));
    if (!draft || isAnother) this.#drafts.push({ index, id, name, json, extra });
    else
      Object.assign(draft, {
        id: draft.id || id,
        name: draft.name || name,
        json: draft.json + json,
        extra: extra ?? draft.extra,
      });
    return json;
  }

  /** Each call's `extra_content`, or null. */
  extras(): unknown[] {
    return this.#drafts.map(({ extra }) => extra ?? null);
  }

  finish(): (ToolCallBlock | null)[] {
    return toolCallsOf(this.#drafts);
  }
}

/** Null for a call that has no name, or whose arguments are not JSON. Each other one gets an id of its own. */
export function toolCallsOf(drafts: Pick<Draft, 'id' | 'name' | 'json'>[]): (ToolCallBlock | null)[] {
  const taken = new Set<string>();
  return drafts.map(({ id: given, name, json }) => {
    const input = json.trim() ? parse(json) : {};
    if (!name || input === undefined) return null;
    const id = given && !taken.has(given) ? given : `call_${randomBytes(12).toString('hex')}`;
    taken.add(id);
    return { type: 'tool_call', id, name, input };
  });
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
