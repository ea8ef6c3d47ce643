import { type Api, answers } from '../../core/api.ts';
import { activitySchema, readActivity } from '../../core/runs/reports/activity.ts';
import type { Services } from '../../core/runs/services.ts';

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
