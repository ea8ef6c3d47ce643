import type { VNode } from 'preact';
import { call } from '../api.ts';
import { when } from '../format.ts';
import { useAction, useList } from '../hooks.ts';
import { Field, Form, Problem, Row, Rows, Screen, type Values } from '../parts.tsx';

interface Reminder {
  id: string;
  text: string;
  wake_up: boolean;
  due_at: string;
  cron: string | null;
}

function create(values: Values): Promise<unknown> {
  const time = new Date(values('at'));
  const days = { daily: '*', weekly: time.getDay() }[values('repeat')];
  const schedule =
    days === undefined ? { at: time.toISOString() } : { cron: `${time.getMinutes()} ${time.getHours()} * * ${days}` };
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return call('POST', 'reminders', { text: values('text'), timezone, ...schedule });
}

export function Reminders(): VNode {
  const reminders = useList<Reminder>('reminders');
  const notifications = useList<{ id: string; text: string; created_at: string }>('notifications');
  const action = useAction(reminders.reload);
  return (
    <Screen title="Reminders" lead="They reach you in Telegram, or below if you are not there.">
      <Form class="card inline" submit="Set" onSubmit={create} onDone={reminders.reload}>
        <Field title="Remind me to">
          <input name="text" autocomplete="off" required />
        </Field>
        <Field title="When">
          <input name="at" type="datetime-local" required />
        </Field>
        <Field title="Repeat">
          <select name="repeat">
            <option value="">Never</option>
            <option value="daily">Daily at that time</option>
            <option value="weekly">Weekly on that day</option>
          </select>
        </Field>
      </Form>
      <Problem text={action.error} />
      <Rows of={reminders} empty="No reminders.">
        {({ id, text, wake_up, due_at, cron }) => (
          <>
            <Row title={text}>
              {when(due_at)}{' '}
              {cron && (
                <span class="tag" title={cron}>
                  Repeats
                </span>
              )}{' '}
              {wake_up && <span class="tag">Wakes an agent</span>}
            </Row>
            <button type="button" class="quiet" onClick={() => action.run(() => call('DELETE', `reminders/${id}`))}>
              Cancel
            </button>
          </>
        )}
      </Rows>
      <h2>Notifications</h2>
      <Rows of={notifications} empty="No notifications.">
        {({ text, created_at }) => <Row title={text}>{when(created_at)}</Row>}
      </Rows>
    </Screen>
  );
}
