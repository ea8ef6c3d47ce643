import { z } from 'zod';
import { type Api, id, pageOf, pageQuery, route } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { cancelReminder, createReminder, listReminders, reminderRequest, sourceFor } from './reminders.ts';

const reminder = z.object({
  id: z.string(),
  text: z.string(),
  wake_up: z.boolean(),
  due_at: z.date(),
  cron: z.string().nullable(),
  timezone: z.string().nullable(),
});

const body = reminderRequest
  .extend({ session_id: id.optional().describe('The session that is told of it, or woken.') })
  .strict();

export function reminderRoutes(api: Api, { db, bus, config }: Services): void {
  route(api, 'POST /reminders', 'Set a reminder or a wake-up', {
    body,
    returns: reminder,
    status: 201,
    handle: async ({ actor, body: { session_id, ...request } }) =>
      createReminder(db, actor, request, await sourceFor(db, config.ownerId, actor, session_id)),
  });

  route(api, 'GET /reminders', 'List your reminders', {
    query: pageQuery,
    returns: pageOf(reminder),
    handle: ({ actor, query }) => listReminders(db, actor, query),
  });

  route(api, 'DELETE /reminders/:id', 'Cancel a reminder', {
    handle: ({ actor, params }) => cancelReminder({ db, bus }, actor, params.id),
  });
}
