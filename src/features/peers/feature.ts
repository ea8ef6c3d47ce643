import { z } from 'zod';
import type { Feature } from '../../core/feature.ts';
import type { Services } from '../../core/runs/services.ts';
import { defineTool, type Tool } from '../../core/tools/tool.ts';
import { nameForModel } from '../../platform/text/text.ts';
import { findPeer, listPeers, messagePeer } from './peers.ts';
import { wordsIn } from './words.ts';

const listPeersTool = defineTool({
  name: 'list_peers',
  description: "Lists whom you can message: the household's other people, and the person's other sessions.",
  input: z.object({}),
  effect: 'none',
  run: async (_, { db, actor, run }) => {
    const found = await listPeers(db, actor, run.sessionId);
    return (
      found.map(({ kind, id, name }) => `${kind} ${id}: ${JSON.stringify(nameForModel(name))}`).join('\n') ||
      'There are none.'
    );
  },
});

function messagePeerTool(services: Services): Tool {
  return defineTool({
    name: 'message_peer',
    description:
      "Sends a message, in the person's name, to another person or session. No reply comes back to this call.",
    input: z.object({
      to: z.string().max(200).describe("A person's name, or an id from list_peers."),
      text: z.string().trim().min(1).max(4000).describe("Keep the person's exact words where they can stand alone."),
    }),
    effect: 'database',
    offer: ({ parentId }) => (parentId ? 'never' : 'by_default'),
    discloses: async ({ to, text }, { db, actor, run }) => {
      const peer = await findPeer(db, actor, run.sessionId, to);
      if (peer?.kind !== 'person' || run.sandboxId) return undefined;
      return { words: [text], summary: wordsIn(actor.language).send(peer.name, text) };
    },
    run: async ({ to, text }, { db, actor, run, marksFor, sendReceipt }) => {
      const { kind, name } = await messagePeer({ ...services, db }, actor, run, to, {
        text,
        marks: await marksFor(text),
      });
      if (kind === 'person') await sendReceipt(wordsIn(actor.language).to(name), text);
      return `Sent to ${JSON.stringify(nameForModel(name))}.`;
    },
  });
}

export const peers: Feature = { tools: (services) => [listPeersTool, messagePeerTool(services)] };
