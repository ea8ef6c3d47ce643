import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { all, call } from '../api.ts';
import { useAction, useLoad } from '../hooks.ts';
import { IconButton } from '../icons.tsx';
import { Problem } from '../parts.tsx';
import type { Agent, Run } from '../types.ts';
import { Composer, type Draft } from './composer.tsx';
import { openingTurns, useConversation } from './conversation.ts';
import { EntryView, QuestionView } from './entry.tsx';
import type { Turn } from './transcript.ts';

const ENTRIES_AT_ONCE = 200;
const NEAR_END_PX = 60;

/** Without `sessionId`, a new chat. `onChange` says that the list of conversations is out of date. */
export function Chat({
  sessionId,
  defaultAgentId,
  onChange,
}: {
  sessionId: string | undefined;
  defaultAgentId: string | null;
  onChange: () => void;
}): VNode {
  const { session, history, turns, current, add, error, offline } = useConversation(sessionId, onChange);
  const agents = useLoad(() => all<Agent>('agents'));
  const [chosenId, setChosenId] = useState<string>();
  const [shown, setShown] = useState(ENTRIES_AT_ONCE);
  const action = useAction();
  const scroller = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  });

  const agentId = sessionId ? session?.agent_id : (chosenId ?? defaultAgentId ?? agents.value?.[0]?.id);
  const hidden = Math.max(0, history.length - shown);
  const entries = [...history.slice(hidden), ...turns.flatMap((turn) => turn.entries)];
  const firstWords = entries.find((entry) => entry.kind === 'prompt')?.text.slice(0, 100);

  async function send(draft: Draft): Promise<void> {
    const run = await call<Run>('POST', 'runs', {
      ...draft,
      ...(sessionId ? { session_id: sessionId } : { agent_id: agentId }),
    });
    const files = draft.attachments.map(({ name }) => name);
    const turn: Turn = { runId: run.id, entries: [{ kind: 'prompt', text: draft.input, files }] };
    isAtEnd.current = true;
    if (sessionId) return add(turn);
    openingTurns.set(run.session_id, turn);
    location.hash = `#/chat/${run.session_id}`;
    onChange();
  }

  async function remove(): Promise<void> {
    if (!confirm('Delete this conversation and its files for good?')) return;
    await call('DELETE', `sessions/${sessionId}`);
    location.hash = '#/';
    onChange();
  }

  return (
    <div class={sessionId ? 'chat' : 'chat fresh'}>
      {sessionId ? (
        <header>
          <h1 class="grow">{session && (session.title ?? firstWords ?? 'New conversation')}</h1>
          <IconButton name="trash" label="Delete conversation" onClick={() => action.run(remove)} />
        </header>
      ) : (
        <h1>What can I do for you?</h1>
      )}
      <div
        class="scroller"
        ref={scroller}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        }}
      >
        <div class="transcript" role="log" aria-label="Conversation" aria-busy={Boolean(current && !current.question)}>
          {hidden > 0 && (
            <button type="button" class="quiet" onClick={() => setShown(shown + ENTRIES_AT_ONCE)}>
              Show earlier
            </button>
          )}
          {entries.map((entry, index) => (
            <EntryView key={hidden + index} entry={entry} />
          ))}
          {current?.question && (
            <QuestionView key={current.question.id} runId={current.runId} question={current.question} />
          )}
          {current && (offline || !current.question) && (
            <p class="notice">
              <span class="dot running" /> {offline ? 'Reconnecting…' : 'Working…'}
            </p>
          )}
          <Problem text={error ?? action.error ?? agents.error} />
          {!sessionId && agents.value?.length === 0 && (
            <p class="notice">There is no agent yet. An admin can add one under Agents.</p>
          )}
        </div>
      </div>
      <Composer ready={agentId !== undefined} onSend={send}>
        <div class="grow">
          {sessionId ? (
            <small>{agents.value?.find(({ id }) => id === agentId)?.name}</small>
          ) : (
            <select
              aria-label="Agent"
              value={agentId}
              onChange={({ currentTarget }) => setChosenId(currentTarget.value)}
            >
              {agents.value?.map(({ id, name }) => (
                <option key={id} value={id}>
                  {name}
                </option>
              ))}
            </select>
          )}
        </div>
        {current && (
          <IconButton
            name="stop"
            label="Stop"
            onClick={() => action.run(() => call('POST', `runs/${current.runId}/cancel`))}
          />
        )}
      </Composer>
    </div>
  );
}
