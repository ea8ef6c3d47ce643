import { z } from 'zod';
import { localTime, timeZone } from '../../common/time.ts';
import { defineTool } from '../define.ts';

export const currentTimeTool = defineTool({
  name: 'current_time',
  description: "The date and time now, in the person's time zone or in another.",
  input: z.object({ timezone: timeZone.optional().describe('An IANA name such as Europe/Paris.') }),
  effect: 'none',
  run: async ({ timezone }, { actor }) => {
    const now = new Date();
    const zone = timezone ?? actor.timezone;
    const time = `${localTime(now, zone ?? 'UTC')}; ${now.toISOString()}`;
    return zone ? time : `${time}. The person's time zone is not known.`;
  },
});
