import { z } from 'zod';
import { isInPrivate } from '../../core/accounts/actor.ts';
import { updateUser } from '../../core/accounts/users.ts';
import { countInRun, isFromPerson } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { combined, OTHER_PERSON } from '../../core/sessions/provenance.ts';
import { defineTool, type Tool, type ToolRun } from '../../core/tools/tool.ts';
import type { Db } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { localTime } from '../../platform/time.ts';
import { cancelReminder, createReminder, type Reminder, reminderRequest, upcomingReminders } from './reminders.ts';
import { WAKE_UP_INTERVAL_MS, WAKE_UPS } from './schedule.ts';

export function reminderTools({ bus }: Services): Tool[] {
  const cancelTool = defineTool({
    name: 'reminder_cancel',
    description: 'Cancels a reminder or a wake-up.',
    input: z.object({ id: z.guid() }),
    effect: 'database',
    run: async ({ id }, { db, actor }) => {
      await cancelReminder({ db, bus }, actor, id);
      return 'Cancelled.';
    },
  });
  return [createTool, listTool, cancelTool];
}

function show({ id, text, wake_up, due_at, cron, timezone }: Reminder): string {
  const repeats = cron ? `, then by cron "${cron}"` : '';
  return `${wake_up ? 'Wake-up' : 'Reminder'} ${id}, ${localTime(due_at, timezone ?? 'UTC')}${repeats}: ${JSON.stringify(text)}`;
}

const createTool = defineTool({
  name: 'reminder_create',
  description:
    'Sets a reminder or a wake-up. Give one of at, in_minutes and cron. Confirm its local time to the person.',
  input: reminderRequest.extend({
    person_is_there: z.boolean().default(false).describe('They said that they live in timezone; it is kept as theirs.'),
  }),
  effect: 'database',
  // A task's session is not one that the person reads, so a reminder could not fire there.
  offer: ({ parentId }) => (parentId ? 'never' : 'by_default'),
  run: async ({ person_is_there, ...request }, { db, actor, run, marksFor }) => {
    const isChained = request.wake_up && !isFromPerson(run.origin);
    if (isChained) await countChainedWakeUp(db, run);
    if (isChained && request.cron)
      throw new HangoError('invalid_schedule', 'Only a run that the person started can set a recurring wake-up.', 422);
    const reminder = await createReminder(db, actor, request, {
      chatId: run.chatId,
      sessionId: run.sessionId,
      agentId: run.agent.id,
      marks: await marksFor(request.text),
      notBefore: isChained ? new Date(Date.now() + WAKE_UP_INTERVAL_MS) : undefined,
    });
    if (person_is_there && request.timezone && !actor.timezone && isInPrivate(actor))
      await updateUser(db, actor, actor.userId, { timezone: request.timezone });
    return show(reminder);
  },
});

/** A wake-up may set one other, so that no chain of them can grow. Any other run that no person started may set none. */
async function countChainedWakeUp(db: Db, run: ToolRun): Promise<void> {
  if (run.origin === 'wakeup' && (await countInRun(db, run.id, WAKE_UPS)) === 1) return;
  throw new HangoError(
    'too_many_wake_ups',
    'This run can set no more wake-ups: a one-off wake-up may set one, and a recurring one or a message none. Set a plain reminder, or tell the person.',
    429,
  );
}

const listTool = defineTool({
  name: 'reminder_list',
  description: 'Lists the reminders and wake-ups that are set, the next first.',
  input: z.object({}),
  effect: 'none',
  run: async (_, { db, actor }) => {
    const reminders = await upcomingReminders(db, actor);
    const sources = reminders.flatMap(({ userId, marks }) => [marks, userId === actor.userId ? {} : OTHER_PERSON]);
    return { text: reminders.map(show).join('\n') || 'None is set.', ...combined(sources) };
  },
});
