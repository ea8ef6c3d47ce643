import { z } from 'zod';
import { nameForModel } from '../../common/text.ts';
import { wordsIn } from '../../deliveries/catalog/index.ts';
import { findPeer, listPeers, messagePeer } from '../../runs/peers.ts';
import { defineTool } from '../define.ts';
import { marksFor } from '../own-words.ts';
import { sendReceipt } from '../receipt.ts';

export const listPeersTool = defineTool({
  name: 'list_peers',
  description: "Lists whom you can message: the household's other people, and the person's other sessions.",
  input: z.object({}),
  effect: 'none',
  run: async (_, { db, actor, run }) => {
    const peers = await listPeers(db, actor, run.sessionId);
    return (
      peers.map(({ kind, id, name }) => `${kind} ${id}: ${JSON.stringify(nameForModel(name))}`).join('\n') ||
      'There are none.'
    );
  },
});

export const messagePeerTool = defineTool({
  name: 'message_peer',
  description: "Sends a message, in the person's name, to another person or session. No reply comes back to this call.",
  input: z.object({
    to: z.string().max(200).describe("A person's name, or an id from list_peers."),
    text: z.string().trim().min(1).max(4000).describe("Keep the person's exact words where they can stand alone."),
  }),
  effect: 'database',
  offer: ({ parentId }) => (parentId ? 'never' : 'by_default'),
  discloses: async ({ to, text }, { db, actor, run }) => {
    const peer = await findPeer(db, actor, run.sessionId, to);
    if (peer?.kind !== 'person' || run.sandboxId) return undefined;
    return { words: [text], summary: wordsIn(actor.language).approvals.send(peer.name, text) };
  },
  run: async ({ to, text }, context) => {
    const { actor, run } = context;
    const { kind, name } = await messagePeer(context, actor, run, to, { text, marks: await marksFor(text, context) });
    if (kind === 'person') await sendReceipt(context, wordsIn(actor.language).peers.to(name), text);
    return `Sent to ${JSON.stringify(nameForModel(name))}.`;
  },
});
