import { activitySchema, readActivity } from '../../runs/activity.ts';
import type { Services } from '../../runs/services.ts';
import { type Api, answers } from '../schemas.ts';

export function activityRoutes(api: Api, { db }: Services): void {
  api.get(
    '/activity',
    {
      schema: {
        summary: "Everyone's unfinished and latest runs, without content (admin)",
        response: answers(200, activitySchema),
      },
    },
    ({ actor }) => readActivity(db, actor),
  );
}
