import { z } from 'zod';
import { HangoError } from '../../common/errors.ts';
import { localTime } from '../../common/time.ts';
import {
  cancelReminder,
  createReminder,
  type Reminder,
  reminderRequest,
  upcomingReminders,
} from '../../reminders/reminders.ts';
import { defineTool } from '../define.ts';
import { holdsMadeUpAddress } from '../web/provenance.ts';

/** So that wake-ups which set wake-ups cannot spin. */
const UNATTENDED_LEAD_MS = 5 * 60_000;

function show({ id, text, wake_up, due_at, cron, timezone }: Reminder): string {
  const repeats = cron ? `, then by cron "${cron}"` : '';
  return `${wake_up ? 'Wake-up' : 'Reminder'} ${id}, ${localTime(due_at, timezone ?? 'UTC')}${repeats}: ${JSON.stringify(text)}`;
}

export const reminderCreateTool = defineTool({
  name: 'reminder_create',
  description:
    'Sets a reminder or a wake-up. Give one of at, in_minutes and cron. Confirm its local time to the person.',
  input: reminderRequest,
  effect: 'database',
  // Its session ends with the task.
  offer: ({ parentId }) => (parentId ? 'never' : 'by_default'),
  isRisky: ({ text }, context) => holdsMadeUpAddress(text, context),
  run: async (request, { db, actor, run }) => {
    const unattended = request.wake_up && (run.origin === 'wakeup' || run.origin === 'peer');
    if (unattended && request.cron)
      throw new HangoError('invalid_schedule', 'Only a run that the person started can set a recurring wake-up.', 422);
    const source = {
      chatId: run.chatId,
      sessionId: run.sessionId,
      agentId: run.agent.id,
      leadMs: unattended ? UNATTENDED_LEAD_MS : 0,
    };
    return show(await createReminder(db, actor, request, source));
  },
});

export const reminderListTool = defineTool({
  name: 'reminder_list',
  description: 'Lists the reminders and wake-ups that are set, the next first.',
  input: z.object({}),
  effect: 'none',
  run: async (_, { db, actor }) => (await upcomingReminders(db, actor)).map(show).join('\n') || 'None is set.',
});

export const reminderCancelTool = defineTool({
  name: 'reminder_cancel',
  description: 'Cancels a reminder or a wake-up.',
  input: z.object({ id: z.guid() }),
  effect: 'database',
  run: async ({ id }, { db, actor }) => {
    await cancelReminder(db, actor, id);
    return 'Cancelled.';
  },
});
