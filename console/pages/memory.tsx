import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../api.ts';
import { when } from '../format.ts';
import { useAction, useList } from '../hooks.ts';
import { Form, Problem, Row, Rows, Screen } from '../parts.tsx';

interface Fact {
  id: string;
  text: string;
  shared: boolean;
  created_at: string;
}

export function Memory(): VNode {
  const [query, setQuery] = useState('');
  const facts = useList<Fact>(query ? `memories?${new URLSearchParams({ query }).toString()}` : 'memories');
  const action = useAction(facts.reload);
  const save = (text: string, shared: boolean): Promise<unknown> => call('POST', 'memories', { text, shared });
  const forget = (id: string): Promise<unknown> => call('DELETE', `memories/${id}`);
  return (
    <Screen title="Memory" lead="What your agents know about you. Only what you share is seen by the household.">
      <Form
        class="card inline"
        submit="Remember"
        onSubmit={(values) => save(values('text'), values('shared') !== '')}
        onDone={facts.reload}
      >
        <input
          class="grow"
          name="text"
          aria-label="New memory"
          placeholder="Something to remember"
          autocomplete="off"
          required
        />
        <label class="check">
          <input type="checkbox" name="shared" />
          Shared
        </label>
      </Form>
      <input
        type="search"
        aria-label="Search memory"
        placeholder="Search"
        onInput={({ currentTarget }) => setQuery(currentTarget.value.trim())}
      />
      <Problem text={action.error} />
      <Rows of={facts} empty={query ? 'Nothing matches.' : 'Nothing yet.'}>
        {({ id, text, shared, created_at }) => (
          <>
            <Row title={text}>
              {when(created_at)} {shared && <span class="tag">Household</span>}
            </Row>
            {!shared && (
              <button
                type="button"
                class="quiet"
                onClick={() => action.run(() => save(text, true).then(() => forget(id)))}
              >
                Share
              </button>
            )}
            <button type="button" class="quiet" onClick={() => action.run(() => forget(id))}>
              Forget
            </button>
          </>
        )}
      </Rows>
    </Screen>
  );
}
