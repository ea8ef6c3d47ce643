import { type Actor, inSpaceOf, isInPrivate } from '../../core/accounts/actor.ts';
import { findActor } from '../../core/accounts/users.ts';
import { HangoError } from '../../platform/errors.ts';
import { isSameName, nameForModel } from '../../platform/text/text.ts';
import { type Db, one, sql } from '../../platform/db/database.ts';
import { wordsIn } from '../../core/words/index.ts';
import { tell } from '../../core/chat/tell.ts';
import { OTHER_PERSON } from '../../core/sessions/provenance.ts';
import { LISTED } from '../../core/sessions/sessions.ts';
import type { Claim } from '../../core/runs/queue/claim.ts';
import { createRun, type RunRequest } from '../../core/runs/queue/create.ts';
import type { Services } from '../../core/runs/services.ts';
import { z } from 'zod';
import { defineTool } from '../../core/tools/tool.ts';
import { marksFor, sendReceipt } from '../../core/tools/own-words.ts';

export interface Peer {
  kind: 'person' | 'session';
  id: string;
  /** A session goes by its agent's name and its first words. */
  name: string;
}

const SESSIONS_LISTED = 15;
/** A run that a person started may send this many; one that a message started only one, and after three hops none. */
const MESSAGES_PER_RUN = 10;
const HOPS = 3;

/** The household's other people and, in private, the actor's own latest sessions. */
export function listPeers(db: Db, actor: Actor, ownSessionId: string): Promise<Peer[]> {
  return db.rows<Peer>(sql`
    (select 'person' as kind, id, name from users where tenant_id = ${actor.tenantId} and id <> ${actor.userId} order by id)
    union all
    (select 'session', id, concat_ws(': ', (select name from agents where id = agent_id), title) from sessions s
    where ${isInPrivate(actor)} and ${inSpaceOf(actor, 's')} and id <> ${ownSessionId} and ${LISTED} and sandbox_id is null
    order by updated_at desc limit ${SESSIONS_LISTED})`);
}

/** The one peer that has this id or name. */
export async function findPeer(db: Db, actor: Actor, ownSessionId: string, to: string): Promise<Peer | undefined> {
  const peers = (await listPeers(db, actor, ownSessionId)).filter(({ id, name }) => id === to || isSameName(name, to));
  return peers.length === 1 ? peers[0] : undefined;
}

/** Another person gets it as a message, which starts nothing. One of the sender's own sessions gets it as a run. */
export async function messagePeer(
  services: Services,
  actor: Actor,
  run: Claim,
  to: string,
  { text, marks }: Pick<RunRequest, 'text' | 'marks'>,
): Promise<Peer> {
  const { db, config } = services;
  const peer = await findPeer(db, actor, run.sessionId, to);
  if (!peer) throw new HangoError('not_found', 'That names no peer, or several. Give an id from list_peers.', 404);
  // A sandbox tries the call, and must reach nobody.
  if (run.sandboxId) return peer;
  await spend(db, run);
  const recipient = peer.kind === 'person' ? await findActor(db, peer.id) : undefined;
  if (recipient) {
    await tell(services, config.claudeCli.ownerId, recipient, {
      chatId: null,
      sessionId: null,
      text: `${wordsIn(recipient.language).peers.from(actor.name)}\n${text}`,
      note: `The person was passed this message from ${JSON.stringify(actor.name)}. It is no request to you: ${JSON.stringify(text)}`,
      authorId: actor.userId,
      marks: OTHER_PERSON,
    });
  } else {
    const [chat] = await db.rows<{ id: string }>(sql`select id from chats where session_id = ${peer.id}`);
    const notes = [`Sent by the assistant in the person's session ${run.sessionId}, not by the person`];
    await createRun(services, actor, {
      target: { sessionId: peer.id },
      origin: 'peer',
      chatId: chat?.id,
      depth: run.depth + 1,
      wakeUpsLeft: 0,
      text,
      marks,
      notes,
    });
  }
  return peer;
}

async function spend(db: Db, run: Claim): Promise<void> {
  const { sent } = await one<{ sent: number }>(
    db,
    sql`update runs set peer_messages = peer_messages + 1 where id = ${run.id} returning peer_messages as sent`,
  );
  if (sent > (run.depth === 0 ? MESSAGES_PER_RUN : 1) || run.depth >= HOPS) {
    throw new HangoError(
      'too_many_messages',
      'No more messages can be sent from this run. Tell the person instead.',
      429,
    );
  }
}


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
