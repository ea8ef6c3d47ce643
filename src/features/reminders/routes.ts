import { z } from 'zod';
import { type Api, answers, byId, id, noContent, pageOf, pageQuery } from '../../core/api.ts';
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
  api.post(
    '/reminders',
    { schema: { summary: 'Set a reminder or a wake-up', body, response: answers(201, reminder) } },
    async ({ actor, body: { session_id, ...request } }, reply) => {
      const source = await sourceFor(db, config.ownerId, actor, session_id);
      return reply.code(201).send(await createReminder(db, actor, request, source));
    },
  );

  api.get(
    '/reminders',
    { schema: { summary: 'List your reminders', querystring: pageQuery, response: pageOf(reminder) } },
    ({ actor, query }) => listReminders(db, actor, query),
  );

  api.delete(
    '/reminders/:id',
    { schema: { summary: 'Cancel a reminder', params: byId, response: noContent } },
    async ({ actor, params }, reply) => {
      await cancelReminder({ db, bus }, actor, params.id);
      return reply.code(204).send(null);
    },
  );
}
