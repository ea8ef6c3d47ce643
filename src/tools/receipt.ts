import { deliver } from '../deliveries/outbox.ts';
import type { ToolContext } from '../runs/tool.ts';

/**
 * Shows the person what has gone out in their name. A chat keeps no trace of tool calls, so there it always does;
 * elsewhere only if someone else could have steered the model.
 */
export async function sendReceipt(context: ToolContext, heading: string, words: string): Promise<void> {
  const { actor, run, influenced } = context;
  if (run.sandboxId || !(run.chatId || influenced)) return;
  await deliver(context, { userId: actor.userId, chatId: run.chatId }, { type: 'text', text: `${heading}\n${words}` });
}
