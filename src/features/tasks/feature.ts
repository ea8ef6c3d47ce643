import { z } from 'zod';
import { SUBSCRIPTION } from '../../core/agents/agent.ts';
import type { Feature } from '../../core/feature.ts';
import { createRun } from '../../core/runs/queue/create.ts';
import { fenced, RunLostError } from '../../core/runs/queue/fence.ts';
import { RUN, type Run } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { INFLUENCED } from '../../core/sessions/provenance.ts';
import { insertChildSession } from '../../core/sessions/sessions.ts';
import { defineTool, type Tool, type ToolContext } from '../../core/tools/tool.ts';
import { one, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';

// A task is a child run. Its parent waits for it without a slot, so tasks cannot deadlock a full lane.

const DEEPEST = 2;
const TASKS_PER_RUN = 10;
const NOTE = 'This is a task from another assistant, which gets your answer as its report. Nobody can answer questions';

export const tasks: Feature = { tools: (services) => [taskTool(services)] };

function taskTool(services: Services): Tool {
  return defineTool({
    name: 'task',
    description:
      'Hands a large piece of work to a subagent with your tools, and returns its report. Several calls run side by side.',
    input: z.object({
      prompt: z.string().trim().min(1).max(100_000).describe('The whole task: it sees nothing of this conversation.'),
    }),
    // Starting the child is idempotent by itself, so calls can run side by side.
    effect: 'none',
    offer: ({ agent, onFallback, depth }) =>
      agent.provider !== SUBSCRIPTION && !onFallback && depth < DEEPEST ? 'by_default' : 'never',
    run: async ({ prompt }, context) => {
      const { id, status, output, error, finished_at, influenced } = await childOf(services, context, prompt);
      if (!finished_at) return { waitsFor: { runId: id } };
      const marks = influenced ? INFLUENCED : {};
      if (status === 'succeeded') return { text: output ?? 'The subagent had nothing to report.', ...marks };
      const ending = error ? `failed: ${error.message}` : 'was cancelled.';
      return { text: `The subagent ${ending}\n${output ?? ''}`, isError: true, ...marks };
    },
  });
}

/** `influenced`: someone else had a say in its prompt, and so in its report. */
type Child = Run & { influenced?: boolean };

/** The child that this call has started, starting it if need be. It has the parent's creator, agent and budget. */
async function childOf(
  services: Services,
  { actor, run, callKey, marksFor }: ToolContext,
  text: string,
): Promise<Child> {
  const marks = await marksFor(text);
  return services.db.transaction(async (db) => {
    // The lock also makes parallel calls count each other.
    const [parent] = await db.rows<{ spaceId: string }>(
      sql`select space_id as "spaceId" from runs where ${fenced(run)} for no key update`,
    );
    if (!parent) throw new RunLostError();
    const [child] = await db.rows<Child>(
      sql`select ${RUN}, influenced from runs where parent_id = ${run.id} and parent_call = ${callKey}`,
    );
    if (child) return child;
    const { count } = await one<{ count: number }>(db, sql`select count(*) from runs where parent_id = ${run.id}`);
    if (count >= TASKS_PER_RUN)
      throw new HangoError('too_many_tasks', `A run can start ${TASKS_PER_RUN} tasks. Do the rest yourself.`, 429);
    // In a sandbox, `actor` is in the scratch space, but a run belongs in its session's.
    return createRun(
      { ...services, db },
      { ...actor, ...parent },
      {
        target: { sessionId: await insertChildSession(db, run.sessionId, 'empty') },
        origin: 'parent',
        text,
        marks,
        notes: [NOTE],
        parent: { id: run.id, call: callKey },
        depth: run.depth + 1,
      },
    );
  });
}
