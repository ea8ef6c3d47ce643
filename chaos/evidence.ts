import { spawnSync } from 'node:child_process';
import type { Rig } from './rig.ts';
import { Tally } from './tally.ts';

export interface StoredRun {
  id: string;
  session_id: string;
  lane: string;
  status: string;
  attempt: number;
  output: string | null;
  error: string | null;
  /** Every stored event, as `ID TYPE`. */
  events: string[];
}

export interface StoredMessage {
  id: string;
  parent_id: string | null;
  run_id: string;
  role: string;
  content: string;
}

/** What is left when the chaos is over, read without the help of hango's code. */
export interface Evidence {
  runs: Map<string, StoredRun>;
  messages: Map<string, StoredMessage>;
  /** The last message, by session. */
  heads: Map<string, string | null>;
  /** In the order in which they happened. */
  transitions: { run_id: string; lane: string; status: string }[];
  /** By step. */
  effects: Tally;
}

export async function gatherEvidence(rig: Rig): Promise<Evidence> {
  const byId = async <Row extends { id: string }>(text: string): Promise<Map<string, Row>> =>
    new Map((await rig.rows<Row>(text)).map((row) => [row.id, row]));
  const sessions = await rig.rows<{ id: string; head_id: string | null }>('select id, head_id from sessions');
  const rowEffects = await rig.rows<{ step: string }>('select step from chaos_effects');
  return {
    runs: await byId(`
      select id, session_id, lane, status, attempt, output, error->>'code' as error, array(
        select format('%s-%s %s', e.attempt, last_seq - json_array_length(events) + n, coalesce(event->>'type', 'text-delta'))
        from run_events e, json_array_elements(events) with ordinality as each (event, n) where run_id = runs.id) as events
      from runs`),
    messages: await byId('select id, parent_id, run_id, role, content::text from messages'),
    heads: new Map(sessions.map(({ id, head_id }) => [id, head_id])),
    transitions: await rig.rows('select run_id, lane, status from chaos_transitions order by seq'),
    effects: Tally.of([...rowEffects.map(({ step }) => step), ...rig.outsideEffects()]),
  };
}

/** The rig's `claude` processes that still run, other than the children of `parent`. Arguments rule out a reused pid. */
export function strayClis({ claude }: Rig, parent?: number): number[] {
  const launched = new Map(claude.launches().map(({ pid, argv }) => [pid, argv.join(' ')]));
  const { stdout, error } = spawnSync(
    'ps',
    ['-ww', '-o', 'pid=,ppid=,args=', '-p', [process.pid, ...launched.keys()].join()],
    {
      encoding: 'utf8',
    },
  );
  if (error) throw error;
  return [...stdout.matchAll(/^ *(\d+) +(\d+) (.*)$/gm)].flatMap(([, pid, ppid, command]) => {
    const args = launched.get(Number(pid));
    return args && command.includes(args) && Number(ppid) !== parent ? [Number(pid)] : [];
  });
}
