import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../src/platform/errors.ts';
import { followEvents } from '../../src/platform/http/follow-events.ts';
import { all, get, send } from '../api.ts';
import type { Message, Page, Run, RunEvent, Session } from '../types.ts';
import { advance, type Entry, endingOf, entriesOf, type Turn } from './transcript.ts';

interface State {
  session?: Session;
  history: Entry[];
  turns: Turn[];
  error?: string;
  offline?: boolean;
}

export interface Conversation extends State {
  /** The turn in progress; later ones are queued behind it. */
  current: Turn | undefined;
  add: (turn: Turn) => void;
}

/** The first turn of each new chat, by session id. The API has no message for it until its run starts. */
export const openingTurns = new Map<string, Turn>();

async function load(sessionId: string): Promise<State> {
  // Runs are read before messages, so that a run that ends in between is replayed from its events, and not cut short.
  const [session, { data: runs }] = await Promise.all([
    get<Session>(`sessions/${sessionId}`),
    get<Page<Run>>(`runs?session_id=${sessionId}&limit=50`),
  ]);
  const messages = await all<Message>(`sessions/${sessionId}/messages`);
  const opening = openingTurns.get(sessionId);
  openingTurns.delete(sessionId);
  const turns = runs
    .filter(({ id, finished_at }) => !finished_at || id === opening?.runId)
    .reverse()
    .map(({ id }): Turn => {
      const prompts = entriesOf(messages.filter(({ run_id, role }) => run_id === id && role === 'user'));
      return id === opening?.runId ? opening : { runId: id, entries: prompts };
    });
  const history = entriesOf(messages.filter(({ run_id }) => !turns.some(({ runId }) => runId === run_id)));
  return { session, turns, history: runs[0] && turns.length === 0 ? [...history, ...endingOf(runs[0])] : history };
}

export function useConversation(sessionId: string | undefined, onTurnEnd: () => void): Conversation {
  const [state, setState] = useState<State>({ history: [], turns: [] });
  const merge = (changes: Partial<State>): void => setState((last) => ({ ...last, ...changes }));
  const fail = (error: unknown): void => merge({ error: messageOf(error), offline: false });
  const current = state.turns.find(({ finished }) => !finished);

  useEffect(() => {
    if (sessionId) load(sessionId).then(merge, fail);
  }, [sessionId]);

  useEffect(() => {
    if (!current) return undefined;
    const { runId } = current;
    const hasPrompt = current.entries.some(({ kind }) => kind === 'prompt');
    const leaving = new AbortController();
    let pending: RunEvent[] = [];
    /** Applies the pending events. It runs once per animation frame, however fast they come. */
    function show(): void {
      const events = pending;
      pending = [];
      setState((last) => ({
        ...last,
        turns: last.turns.map((turn) => (turn.runId === runId ? events.reduce(advance, turn) : turn)),
      }));
      if (events.at(-1)?.type !== 'run-finished') return;
      onTurnEnd();
      // Events do not carry a run's input, so a run that another client queued needs the messages loaded again.
      if (sessionId && !hasPrompt) load(sessionId).then(merge, fail);
    }
    async function follow(signal: AbortSignal): Promise<void> {
      const events = followEvents<RunEvent>({
        open: (headers) => send(`runs/${runId}/events`, { headers, signal }),
        signal,
        onConnection: (isUp) => merge({ offline: !isUp }),
      });
      for await (const event of events) if (pending.push(event) === 1) requestAnimationFrame(show);
    }
    follow(leaving.signal).catch((error: unknown) => leaving.signal.aborted || fail(error));
    return () => leaving.abort();
  }, [current?.runId]);

  return { ...state, current, add: (turn) => setState((last) => ({ ...last, turns: [...last.turns, turn] })) };
}
