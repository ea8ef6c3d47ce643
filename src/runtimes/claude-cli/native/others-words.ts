import { throughOutage } from '../../../db/database.ts';
import { showsSharedMemory } from '../../../memory/memories.ts';
import type { ToolContext } from '../../../runs/tool.ts';
import { everythingUpTo } from '../../../sessions/history.ts';
import type { Block } from '../../../sessions/message.ts';

/** Whether the session holds anyone's words but the owner's, also before a summary: a message, a forward or a memory. */
export async function hasOthersWords({ db, run, actor, history, signal }: ToolContext): Promise<boolean> {
  const earlier = history[0]?.summary ? await throughOutage(signal, () => everythingUpTo(db, run.headId)) : [];
  return [...earlier, ...history].some(
    ({ authorId, content }) => (authorId ?? actor.userId) !== actor.userId || content.some(quotesOthers),
  );
}

function quotesOthers(part: Block): boolean {
  return (part.type === 'note' && part.quotes === true) || ('text' in part && showsSharedMemory(part.text));
}
