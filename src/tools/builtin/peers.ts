import { z } from 'zod';
import { listPeers, messagePeer } from '../../runs/peers.ts';
import { defineTool } from '../define.ts';
import { holdsMadeUpAddress } from '../web/provenance.ts';

export const listPeersTool = defineTool({
  name: 'list_peers',
  description: "Lists whom you can message: the household's other people, and the person's other sessions.",
  input: z.object({}),
  effect: 'none',
  run: async (_, { db, actor, run }) => {
    const peers = await listPeers(db, actor, run.sessionId);
    return peers.map(({ kind, id, name }) => `${kind} ${id}: ${JSON.stringify(name)}`).join('\n') || 'There are none.';
  },
});

export const messagePeerTool = defineTool({
  name: 'message_peer',
  description: "Sends a message, in the person's name, to another person or session. No reply comes back to this call.",
  input: z.object({
    to: z.string().max(200).describe("A person's name, or an id from list_peers."),
    text: z.string().trim().min(1).max(4000),
  }),
  effect: 'database',
  offer: ({ parentId }) => (parentId ? 'never' : 'by_default'),
  isRisky: ({ text }, context) => holdsMadeUpAddress(text, context),
  run: async ({ to, text }, context) =>
    `Sent to ${JSON.stringify((await messagePeer(context, context.actor, context.run, to, text)).name)}.`,
});
