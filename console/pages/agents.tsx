import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, get } from '../api.ts';
import { useAction, useList, useLoad } from '../hooks.ts';
import { Dialog, Field, Form, Problem, Row, Rows, Screen, type Values } from '../parts.tsx';
import type { Agent, Page } from '../types.ts';

const PROVIDERS: Record<string, string> = {
  anthropic: 'Anthropic API',
  openai: 'OpenAI-compatible API',
  claude_cli: 'Claude subscription',
};

function Editor({ agent, onClose }: { agent: Partial<Agent>; onClose: () => void }): VNode {
  const models = useLoad(() => get<Page<{ id: string; provider: string }>>('models'));
  const tools = useLoad(() => get<Page<{ name: string }>>('tools'));
  const [provider, setProvider] = useState(agent.provider ?? 'anthropic');
  const [hasDefaultTools, setHasDefaultTools] = useState(!agent.tools);
  const removal = useAction(onClose);
  const path = agent.id ? `agents/${agent.id}` : 'agents';
  // An agent may name tools that are not on offer just now, and saving must not drop them.
  const toolNames = new Set([...(agent.tools ?? []), ...(tools.value?.data.map(({ name }) => name) ?? [])]);

  function save(values: Values): Promise<unknown> {
    return call(agent.id ? 'PATCH' : 'POST', path, {
      name: values('name'),
      provider,
      model: values('model'),
      system_prompt: values('prompt'),
      visibility: values('shared') ? 'tenant' : 'private',
      tools: hasDefaultTools ? null : values.all('tool'),
    });
  }
  function remove(): void {
    if (confirm(`Delete ${agent.name}? Its conversations stay readable.`)) removal.run(() => call('DELETE', path));
  }
  return (
    <Dialog title={agent.name ?? 'Add an agent'} onClose={onClose}>
      <Form submit="Save" onSubmit={save} onDone={onClose}>
        <Field title="Name">
          <input name="name" defaultValue={agent.name} autocomplete="off" required />
        </Field>
        <div class="inline">
          <Field title="Provider">
            <select value={provider} onChange={({ currentTarget }) => setProvider(currentTarget.value)}>
              {Object.entries(PROVIDERS).map(([value, label]) => (
                <option value={value}>{label}</option>
              ))}
            </select>
          </Field>
          <Field title="Model">
            <input name="model" list="models" defaultValue={agent.model} autocomplete="off" required />
          </Field>
        </div>
        <datalist id="models">
          {models.value?.data
            .filter((model) => model.provider === provider)
            .map(({ id }) => (
              <option value={id} />
            ))}
        </datalist>
        <Field title="Instructions">
          <textarea name="prompt" rows={5} defaultValue={agent.system_prompt} />
        </Field>
        <label class="check">
          <input type="checkbox" name="shared" defaultChecked={agent.visibility === 'tenant'} />
          For the whole household
        </label>
        <label class="check">
          <input type="checkbox" checked={hasDefaultTools} onChange={() => setHasDefaultTools(!hasDefaultTools)} />
          The default tools
        </label>
        <div class="tools" role="group" aria-label="Tools" hidden={hasDefaultTools}>
          {[...toolNames].map((name) => (
            <label key={name} class="check">
              <input type="checkbox" name="tool" value={name} defaultChecked={agent.tools?.includes(name)} />
              {name}
            </label>
          ))}
        </div>
      </Form>
      {agent.id && (
        <button type="button" class="quiet danger" onClick={remove}>
          Delete this agent
        </button>
      )}
      <Problem text={removal.error ?? models.error ?? tools.error} />
    </Dialog>
  );
}

export function Agents(): VNode {
  const agents = useList<Agent>('agents');
  const [edited, setEdited] = useState<Partial<Agent>>();
  function closeEditor(): void {
    setEdited(undefined);
    agents.reload();
  }
  return (
    <Screen
      title="Agents"
      lead="Each is a model with instructions and tools."
      action={
        <button type="button" class="primary" onClick={() => setEdited({})}>
          Add an agent
        </button>
      }
    >
      <Rows of={agents} empty="No agents yet.">
        {(agent) => (
          <>
            <Row title={agent.name}>
              {agent.model} · {PROVIDERS[agent.provider]}{' '}
              <span class="tag">{agent.visibility === 'tenant' ? 'Household' : 'Private'}</span>
            </Row>
            <button type="button" class="quiet" onClick={() => setEdited(agent)}>
              Edit
            </button>
          </>
        )}
      </Rows>
      {edited && <Editor agent={edited} onClose={closeEditor} />}
    </Screen>
  );
}
