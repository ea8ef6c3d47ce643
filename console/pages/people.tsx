import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, get } from '../api.ts';
import { dollars, totalCost, when } from '../format.ts';
import { useAction, useList, useLoad } from '../hooks.ts';
import { Dialog, Field, Form, Problem, Row, Rows, Screen, type Values } from '../parts.tsx';
import type { Usage, User } from '../types.ts';

interface Secret {
  title: string;
  text: string;
  hint: string;
}

async function invite({ id, name }: User): Promise<Secret> {
  const { code, url, expires_at } = await call<{ code: string; url: string | null; expires_at: string }>(
    'POST',
    `users/${id}/invites`,
  );
  const hint = `${url ? 'Open it in Telegram.' : 'Send it to the bot, once Telegram is set up.'} It works once, until ${when(expires_at)}.`;
  return { title: `Invite for ${name}`, text: url ?? `/start ${code}`, hint };
}

async function issueKey({ id, name }: User): Promise<Secret> {
  const { key } = await call<{ key: string }>('POST', `users/${id}/keys`);
  return {
    title: `Key for ${name}`,
    text: key,
    hint: 'It signs in to this console and the API, and is shown only now.',
  };
}

function Editor({ person, onClose }: { person: Partial<User>; onClose: () => void }): VNode {
  const removal = useAction(onClose);
  const path = person.id ? `users/${person.id}` : 'users';
  function save(values: Values): Promise<unknown> {
    const monthly_budget_usd = values('budget') === '' ? null : Number(values('budget'));
    return call(person.id ? 'PATCH' : 'POST', path, { name: values('name'), role: values('role'), monthly_budget_usd });
  }
  function remove(): void {
    if (confirm(`Remove ${person.name}, with their conversations and memory, for good?`))
      removal.run(() => call('DELETE', path));
  }
  return (
    <Dialog title={person.name ?? 'Add a person'} onClose={onClose}>
      <Form submit="Save" onSubmit={save} onDone={onClose}>
        <Field title="Name">
          <input name="name" defaultValue={person.name} autocomplete="off" required />
        </Field>
        <Field title="Role">
          <select name="role">
            <option value="member">Member</option>
            <option value="admin" selected={person.role === 'admin'}>
              Admin
            </option>
          </select>
        </Field>
        <Field title="Monthly budget in dollars">
          <input
            name="budget"
            type="number"
            min="0"
            step="any"
            placeholder="No limit of their own"
            defaultValue={person.monthly_budget_usd?.toString()}
          />
        </Field>
      </Form>
      {person.id && (
        <button type="button" class="quiet danger" onClick={remove}>
          Remove this person
        </button>
      )}
      <Problem text={removal.error} />
    </Dialog>
  );
}

export function People({ me }: { me: User }): VNode {
  const people = useList<User>('users');
  const usage = useLoad(() => get<Usage>('usage'));
  const [edited, setEdited] = useState<Partial<User>>();
  const [secret, setSecret] = useState<Secret>();
  const action = useAction();
  function closeEditor(): void {
    setEdited(undefined);
    people.reload();
  }
  function spending({ id, monthly_budget_usd: budget }: User): string {
    if (!usage.value) return '';
    const spent = dollars(totalCost(usage.value.data.filter(({ user_id }) => user_id === id)));
    return `${spent}${budget === null ? '' : ` of ${dollars(budget)}`} this month`;
  }
  return (
    <Screen
      title="People"
      lead="Who can use hango, and how much."
      action={
        <button type="button" class="primary" onClick={() => setEdited({})}>
          Add a person
        </button>
      }
    >
      <Problem text={action.error ?? usage.error} />
      <Rows of={people} empty="Nobody yet.">
        {(person) => (
          <>
            <Row title={person.name}>
              {spending(person)} <span class="tag">{person.role}</span>{' '}
              {!person.first_used_at && <span class="tag">not joined</span>}
            </Row>
            {(!person.first_used_at || person.id === me.id) && (
              <>
                <button type="button" class="quiet" onClick={() => action.run(() => invite(person).then(setSecret))}>
                  Invite
                </button>
                <button type="button" class="quiet" onClick={() => action.run(() => issueKey(person).then(setSecret))}>
                  New key
                </button>
              </>
            )}
            <button type="button" class="quiet" onClick={() => setEdited(person)}>
              Edit
            </button>
          </>
        )}
      </Rows>
      {edited && <Editor person={edited} onClose={closeEditor} />}
      {secret && (
        <Dialog title={secret.title} onClose={() => setSecret(undefined)}>
          <Field title={secret.hint}>
            <input readOnly value={secret.text} onFocus={({ currentTarget }) => currentTarget.select()} />
          </Field>
        </Dialog>
      )}
    </Screen>
  );
}
