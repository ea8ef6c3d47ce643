import { type Db, one, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import type { Actor } from '../accounts/actor.ts';
import { type Agent, mayUseProvider, SUBSCRIPTION } from '../agents/agent.ts';
import { agentJson, usableAgents, visibleTo } from '../agents/agents.ts';
import { type Delivery, dropDelivery } from '../outbox/outbox.ts';
import { moveNotes } from '../sessions/notes.ts';
import { changeAgent, insertFork, insertSession } from '../sessions/sessions.ts';

/** A place where people talk to hango: a private chat, a group, or one topic of either. */
export interface Chat {
  id: string;
  /** The present session and its agent; null before the first message. */
  sessionId: string | null;
  agent: Agent | null;
  /** Whether the person who opened the chat may see that agent. */
  agentVisible: boolean;
  /** The agent that people picked, if they did. */
  chosenAgentId: string | null;
}

/** Finds or creates the chat in the actor's space. `topic` is the channel's name for a topic, and empty outside one. */
export async function openChat(db: Db, actor: Actor, topic: string): Promise<Chat> {
  const [chat] = await db.rows<Chat>(sql`
    select c.id, c.session_id as "sessionId", c.chosen_agent_id as "chosenAgentId",
      case when a.id is not null then ${agentJson} end as agent, ${visibleTo(actor)} is true as "agentVisible"
    from chats c left join sessions s on s.id = c.session_id left join agents a on a.id = s.agent_id
    where c.space_id = ${actor.spaceId} and c.topic = ${topic}`);
  if (chat) return chat;
  await db.rows(
    sql`insert into chats (id, space_id, topic) values (${newId()}, ${actor.spaceId}, ${topic}) on conflict do nothing`,
  );
  return openChat(db, actor, topic);
}

/** The session for the chat's next message. A chat never moves by itself from the subscription to the paid API. */
export async function sessionOf(db: Db, ownerId: string | null, actor: Actor, chat: Chat): Promise<string> {
  const { sessionId, agent } = chat;
  if (!sessionId || !agent) return (await startSession(db, ownerId, actor, chat)).sessionId;
  if (!chat.agentVisible || !mayUseProvider(ownerId, actor, agent)) {
    if (agent.provider !== SUBSCRIPTION) return (await startSession(db, ownerId, actor, chat)).sessionId;
    throw new HangoError(
      'runtime_forbidden',
      'The subscription is no longer available in this chat. Start a new session.',
      409,
    );
  }
  // The owner's chat moves onto the subscription when that is turned on, history and all.
  if (actor.spaceId === ownerId && !chat.chosenAgentId && agent.provider !== SUBSCRIPTION) {
    const [first] = await usableAgents(db, ownerId, actor);
    if (first?.provider === SUBSCRIPTION) await changeAgent(db, sessionId, first.id);
  }
  return sessionId;
}

/** Gives the chat a new session: with `choice`, or with the agent chosen before, or with the actor's default. */
export async function startSession(
  db: Db,
  ownerId: string | null,
  actor: Actor,
  chat: Chat,
  choice: string | null = chat.chosenAgentId,
): Promise<{ sessionId: string; agent: Agent }> {
  const agents = await usableAgents(db, ownerId, actor);
  const chosen = agents.find(({ id }) => id === choice);
  const agent = chosen ?? agents[0];
  if (!agent)
    throw new HangoError('no_agent', 'There is no agent to talk to. An admin has to create a shared one.', 409);
  const { sessionId } = await one<{ sessionId: string }>(
    db,
    sql`with session as (${insertSession(actor, newId(), agent.id)})
      update chats set session_id = (select id from session), chosen_agent_id = ${chosen?.id ?? null}
      where id = ${chat.id} returning session_id as "sessionId"`,
  );
  return { sessionId, agent };
}

/** Moves a chat from session `fromId` to a fork of it, unless it has moved on already. Returns the chat's session. */
export async function moveChat(tx: Db, chatId: string, fromId: string): Promise<string> {
  const chat = await one<{ sessionId: string; headId: string | null }>(
    tx,
    sql`select session_id as "sessionId", (select head_id from sessions where id = ${fromId}) as "headId"
      from chats where id = ${chatId} for no key update`,
  );
  const fork = chat.sessionId === fromId && (await insertFork(tx, fromId, chat.headId));
  if (!fork) return chat.sessionId;
  await tx.rows(sql`update chats set session_id = ${fork.id} where id = ${chatId}`);
  await moveNotes(tx, fromId, fork.id);
  return fork.id;
}

/** Removes a delivery that was sent, and notes it as the chat's latest. `messageNumber` is that of its last message. */
export function finishDelivery(db: Db, { id, chatId }: Delivery, messageNumber: number | undefined): Promise<void> {
  return db.transaction(async (tx) => {
    if (!(await dropDelivery(tx, id)) || messageNumber === undefined) return;
    await tx.rows(
      sql`update chats set last_delivery_id = ${id}, last_message_number = ${messageNumber} where id = ${chatId}`,
    );
  });
}
