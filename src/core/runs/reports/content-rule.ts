import type { Config } from '../../../platform/config/config.ts';
import type { Db } from '../../../platform/db/database.ts';
import type { Actor } from '../../accounts/actor.ts';
import { firstAdminId } from '../../accounts/tenants.ts';
import type { Block, Marks, Message } from '../../sessions/message.ts';
import { comesFrom } from '../../sessions/provenance.ts';

/** How much of a run the operator may see: nothing, all but other people's words, or all. */
export type ContentLevel = 'none' | 'own' | 'all';
export type ContentRule = (actor: Pick<Actor, 'userId' | 'spaceId'>) => ContentLevel;

/** The one rule for traces and timelines. By default it opens only the private runs of the owner, or else of the first admin. */
export async function contentRule(db: Db, { telemetry: { content }, firstAdmin }: Config): Promise<ContentRule> {
  if (content !== 'owner') return () => content;
  const ownerId = firstAdmin.id ?? (await firstAdminId(db));
  return ({ userId, spaceId }) => (userId === ownerId && spaceId === ownerId ? 'own' : 'none');
}

/** Notes are where other people's words travel: forwards, quoted replies, messages from peers, and summaries of those. */
export function visibleContent(
  message: Pick<Message, 'authorId' | 'content'>,
  level: ContentLevel,
  userId: string,
): Block[] {
  const isOwn = level === 'own' && (message.authorId ?? userId) === userId;
  return message.content.filter((part) => {
    if (part.type === 'tool_result') return showsResult(level, part);
    return part.type !== 'provider' && (level === 'all' || (isOwn && part.type !== 'note'));
  });
}

/** The household's memory holds other people's words too. */
export function showsResult(level: ContentLevel, result: Marks): boolean {
  return level === 'all' || (level === 'own' && !comesFrom(result, 'other_person'));
}
